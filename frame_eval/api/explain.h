// What the compiler makes of a call, as Python objects. `_native.pyi` has their form.
#pragma once

#include "frame_eval/cpython/frame.h"
#include "frame_eval/support/options.h"

namespace stillframe {

// The recording of the frame's first region, which is not run.
PyObject* Preview(cpython::Frame frame, CodeOptions code_options);

// Calls it with no arguments. Returns the recording, and what it has raised or `None`.
PyObject* Record(PyObject* callable);

// The LLVM IR and the assembly of a region's code.
PyObject* ListRegion(PyObject* capsule);

// "native", "library call" or "break", for a function or for the name of an array's method.
std::string SupportOf(PyObject* function);

}  // namespace stillframe
