// Defines what compiled code and its host share so that a region can call its functions directly.
//
// Such a call is a machine call with the same `CallContext`, input slots and output slots. The
// output slots also carry the arguments and the result. The host is called only to poll, to check
// the limits again, or to deal with an exit other than a simple return.
#pragma once

#include <cstdint>

namespace stillframe::runtime {

// On entry to a region that has functions, this output slot says which of them is to run,
inline constexpr int kSlotOfFunction = 0;
// and its arguments begin at this one.
inline constexpr int kSlotOfArguments = 1;

// It lies in the frame of a call in progress, and is followed by the host's objects that the caller
// still needs. Its words are as wide as slots.
struct CallerRoots {
  const CallerRoots* outer;
  int64_t count;

  const int64_t* objects() const { return reinterpret_cast<const int64_t*>(this + 1); }
};

// It lies just before the input slots.
struct DirectCalls {
  int64_t fuel;   // It is passed to the callee here.
  int64_t count;  // The calls of the region's own Python function since the host last looked.
  // The Python frames that the calls in progress stand for, and the limit on them.
  int64_t depth;
  int64_t most_depth;
  // Below this address, the host must look at the stack before a call.
  uintptr_t stack_limit;
  const CallerRoots* roots;
  void* host_state;  // A copy of `CallContext::host_state`.
};

}  // namespace stillframe::runtime
