// Makes the stub that a diverted function holds in place of its own code.
//
// CPython sometimes runs a function's code without going through its vectorcall. The stub forces
// those calls through the vectorcall too; see diversion.h.
#pragma once

#include <cstdint>
#include <span>

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// Returns a code object with the parameters and the frame size of `code`, or null with an error
// set. It keeps `state` for the caller, who can get it back with `StateOfStub`.
//
// On 3.11 CPython runs the stub, which calls the vectorcall with the same arguments. Later versions
// bypass the vectorcall only for code that has `CO_OPTIMIZED`, so there the stub is a copy of the
// code without that flag.
PyObject* NewCallStub(PyCodeObject* code, PyObject* state);

// If a stub is passing these arguments on, returns the slots of its frame. Otherwise it is empty.
std::span<uintptr_t> SlotsOfCallingStub(PyObject* function, PyObject* const* arguments);

}  // namespace stillframe::cpython
