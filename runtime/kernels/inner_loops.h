// Calls the inner loops of NumPy's ufuncs and generalised ufuncs, which the host supplies.
//
// Compiled code uses them for what it does not emit itself: maths functions that must have NumPy's
// bits, other libraries' ufuncs, LAPACK and FFTs. Calling a loop directly skips NumPy's dispatch.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/call_context.h"

namespace stillframe::runtime {

struct InnerLoop {
  static constexpr int kMostArrays = 12;

  void (*function)(char** arrays, const intptr_t* extents, const intptr_t* strides, void* data);
  void* data;
  int array_count;
  std::array<intptr_t, kMostArrays> item_sizes;
};

// Runs an elementwise loop on contiguous arrays. A loop may clear the floating-point flags, so this
// returns those that were set before, with any that the loop has set outside MXCSR.
uint32_t CallLoop(const InnerLoop* loop, char** arrays, int64_t count);
// The same for a real function of one or two arguments, but only on those elements of a tile whose
// byte in `mask` is 1. The other results stay as they are. `mask` must have room for a whole tile.
uint32_t CallLoopWhere(const InnerLoop* loop, char** arrays, int64_t count, const uint8_t* mask);

// This flag is passed among the errors that mean failure. It says that the loop is a Fourier
// transform, whose rows can run in parallel.
inline constexpr uint32_t kIsFourier = 1U << 30;

// Runs the loop of a generalised ufunc. The arguments are the loop, the errors that mean failure,
// the number of batch axes and their extents, and the number of core axes and their extents. Then
// each array has its rank, pointer, strides and extents. The last array is the output. Returns the
// work done, or -1 if the loop has raised or met one of those errors.
int64_t CallCoreLoop(CallContext* context, const int64_t* arguments, int64_t site);

}  // namespace stillframe::runtime
