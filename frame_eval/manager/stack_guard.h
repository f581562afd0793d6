// A call through a wrapper uses the C stack, which a plain Python call does not. So that recursion
// goes as deep as it would undecorated, the call moves to a new stack when the present one runs
// low.
#pragma once

#include "absl/functional/function_ref.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// What a call of a function needs, and what compiling one may.
inline constexpr size_t kStackForCall = size_t{128} << 10;
inline constexpr size_t kStackForCompiler = size_t{4} << 20;

size_t StackBytesLeft();
// `call` throws nothing.
PyObject* CallOnNewStack(absl::FunctionRef<PyObject*()> call);

// Makes the call wherever there is room for it, by CPython's count too.
PyObject* CallWithRoom(absl::FunctionRef<PyObject*()> call);

}  // namespace stillframe
