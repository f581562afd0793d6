// The code that a diverted function holds in place of its own; see diversion.h.
#pragma once

#include <cstdint>
#include <span>

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// Code with the parameters and the frame size of `code`, which keeps `state` for its maker. A call
// of a function that holds it always reaches the function's vectorcall. It sets an error if it
// fails.
//
// On 3.11 the interpreter runs the stub, which calls the vectorcall with the same arguments. Later
// versions bypass the vectorcall only for code that has `CO_OPTIMIZED`, so there the stub is a copy
// without that flag.
PyObject* NewCallStub(PyCodeObject* code, PyObject* state);

// If a stub is passing these arguments on, the slots of its frame. Otherwise empty.
std::span<uintptr_t> SlotsOfCallingStub(PyObject* function, PyObject* const* arguments);

}  // namespace stillframe::cpython
