// The host's own loops for the maths functions, which are what give compiled code NumPy's bits.
// Compiled code names a loop by its slot, and so holds no address.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/kernels/inner_loops.h"

namespace stillframe::runtime {

inline constexpr int kHostLoopSlots = 256;

// The loop must live for good.
void SetHostLoop(int64_t slot, const InnerLoop* loop);
// Null if the host has not set one.
const InnerLoop* HostLoop(int64_t slot);

// Whether a float64 loop merely calls the GNU C library's function of that name, whose error is
// known. Only `exp`, `log`, `sin`, `cos` and `pow` are recognised.
bool CallsCLibrary(int64_t slot, std::string_view function);

// For a function of one argument, `second` is ignored. These two leave the flags undefined.
template <typename T>
void CallHostLoop(int64_t slot, T* first, T* second, T* results, int64_t count) {
  const InnerLoop& loop = *HostLoop(slot);
  std::array<T*, 3> arrays = {first, loop.array_count == 3 ? second : results, results};
  loop.function(reinterpret_cast<char**>(arrays.data()), &count, loop.item_sizes.data(), loop.data);
}

template <typename T>
T CallHostFunction(int64_t slot, T first, T second) {
  // With gaps, since NumPy's loops may take arrays that touch as overlapping.
  std::array<T, 5> numbers = {first, 0, second};
  CallHostLoop(slot, numbers.data(), &numbers[2], &numbers[4], 1);
  return numbers[4];
}

}  // namespace stillframe::runtime
