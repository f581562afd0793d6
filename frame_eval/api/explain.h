// The native side of `sf.explain`: it reports what the compiler makes of a call.
//
// A recording holds the regions, their notes and their times, converted to Python tuples and lists.
// `_native.pyi` gives the exact form, and manager/recorder.h gathers the data.
#pragma once

#include "frame_eval/cpython/frame.h"
#include "frame_eval/support/options.h"

namespace stillframe {

// Captures the frame's first region and returns its recording, without running it.
PyObject* Preview(cpython::Frame frame, CodeOptions code_options);

// Calls `callable` with no arguments. Returns the recording, and the exception raised or `None`.
PyObject* Record(PyObject* callable);

// Returns the LLVM IR and the assembly of a region, given the capsule from its recording.
PyObject* ListRegion(PyObject* capsule);

// Says how a call is compiled: "native", "library call" or "break". The argument is a function, or
// the name of an array's method.
std::string SupportOf(PyObject* function);

}  // namespace stillframe
