// Keeps the table of the host's own loops for the maths functions.
//
// Calling NumPy's loops is what gives compiled code NumPy's bits. The code names a loop by its slot
// in this table, so that it holds no address of the process.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/kernels/inner_loops.h"

namespace stillframe::runtime {

inline constexpr int kHostLoopSlots = 256;

// The loop must stay valid until the process ends.
void SetHostLoop(int64_t slot, const InnerLoop* loop);
// Returns null if the host has not set a loop for the slot.
const InnerLoop* HostLoop(int64_t slot);

// Tests by trial whether a float64 loop merely calls the GNU C library's function of that name,
// whose error bound is known. Only `exp`, `log`, `sin`, `cos` and `pow` are recognised.
bool CallsCLibrary(int64_t slot, std::string_view function);

// These two call a slot's loop on a vector and on one element. A function of one argument ignores
// `second`. Both leave the floating-point flags undefined.
template <typename T>
void CallHostLoop(int64_t slot, T* first, T* second, T* results, int64_t count) {
  const InnerLoop& loop = *HostLoop(slot);
  std::array<T*, 3> arrays = {first, loop.array_count == 3 ? second : results, results};
  loop.function(reinterpret_cast<char**>(arrays.data()), &count, loop.item_sizes.data(), loop.data);
}

template <typename T>
T CallHostFunction(int64_t slot, T first, T second) {
  // The operands are spaced out, since NumPy's loops may treat adjacent arrays as overlapping.
  std::array<T, 5> numbers = {first, 0, second};
  CallHostLoop(slot, numbers.data(), &numbers[2], &numbers[4], 1);
  return numbers[4];
}

}  // namespace stillframe::runtime
