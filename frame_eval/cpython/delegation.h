// Gets the next item of a generator that is suspended in a chain of `yield from`.
//
// CPython resumes each generator of the chain in turn, only for it to pass the request on and the
// item back. So a recursive generator pays for its whole depth with every item. Here the outer ones
// are merely put on the stack and marked as running, and only the innermost is resumed.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// As `PyIter_Next`, for any generator. No debugger or profiler may be running.
PyObject* NextOfGenerator(PyThreadState* thread, PyObject* generator);

}  // namespace stillframe::cpython
