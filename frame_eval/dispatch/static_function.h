// The wrapper object that `try_ast` and `to_static` return when they cannot decorate in place.
//
// A call such as `try_ast(slow)` must leave `slow` as it is, and a callable that is not a Python
// function cannot be diverted. A wrapper of a function imitates one closely, so that `inspect`,
// pickling and method binding work as they did before.
#pragma once

#include "frame_eval/dispatch/decoration.h"

namespace stillframe {

// These set an error if they fail.
bool CreateWrapperTypes();
PyObject* NewWrapper(PyObject* callable, PyObject* decoration);

// Returns the decoration of a wrapper or of a function that was decorated in place, or else null.
const Decoration* DecorationOf(PyObject* object);

}  // namespace stillframe
