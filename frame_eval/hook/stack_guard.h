// Keeps deep recursion through decorated functions from overflowing the C stack.
//
// A decorated call uses the C stack, which a plain Python call does not. So that recursion can go
// as deep as it would undecorated, a call moves to a new stack when the present one runs low.
#pragma once

#include "absl/functional/function_ref.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// Returns 0 if the stack would have to grow, and a limit on memory does not allow that.
size_t StackBytesLeft();

// Whether this thread's recursion is too deep for the memory that is left. Further calls should be
// left to CPython, whose frames are much smaller.
bool IsShortOfStack();

// The address to which compiled code may let the stack grow before it asks the two above again.
uintptr_t StackLimitForCalls();

// `call` must not throw. If there is no memory for a stack, this raises `MemoryError`.
PyObject* CallOnNewStack(absl::FunctionRef<PyObject*()> call);

// Makes the call, on a new stack if this one is low, and under a `cpython::CallAllowance`.
PyObject* CallWithEnoughStack(absl::FunctionRef<PyObject*()> call);

}  // namespace stillframe
