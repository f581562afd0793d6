// The code that a diverted function holds on CPython 3.11; see diversion.h.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// Code with the parameters and the frame size of `code`. When it runs, it calls the vectorcall of
// its function with the same arguments. It sets an error if it fails. Only 3.11 defines this.
PyObject* NewCallStub(PyCodeObject* code);

}  // namespace stillframe::cpython
