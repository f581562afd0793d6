// The object that `try_ast` and `to_static` return where they cannot return a Python function.
#pragma once

#include "frame_eval/dispatch/decoration.h"

namespace stillframe {

// These set an error if they fail.
bool CreateWrapperTypes();
PyObject* NewWrapper(PyObject* callable, PyObject* decoration);

// Of a wrapper or of a function that was decorated in place. Otherwise null.
const Decoration* DecorationOf(PyObject* object);

}  // namespace stillframe
