// A call through a wrapper uses the C stack, which a plain Python call does not. So that recursion
// goes as deep as it would undecorated, the call moves to a new stack when the present one runs
// low.
#pragma once

#include "absl/functional/function_ref.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// It is 0 if the stack would have to grow, and a limit on memory does not allow that.
size_t StackBytesLeft();

// Whether this thread's recursion is too deep for the memory that is left. Further calls should be
// left to the interpreter, whose frames are much smaller.
bool IsShortOfStack();

// `call` throws nothing. If there is no memory for a stack, this raises `MemoryError`.
PyObject* CallOnNewStack(absl::FunctionRef<PyObject*()> call);

// Makes the call wherever there is room for it, by CPython's count too.
PyObject* CallWithRoom(absl::FunctionRef<PyObject*()> call);

}  // namespace stillframe
