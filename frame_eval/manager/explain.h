// What the compiler makes of each line of a call, without running it.
#pragma once

#include "frame_eval/cpython/frame.h"

namespace stillframe {

// Returns (notes, graph): a list of (file, function, line, text), and the optimised graph as text.
PyObject* Explain(cpython::Frame frame, bool fastmath);

// "native", "library call" or "break", for a function or for the name of an array's method.
std::string SupportOf(PyObject* function);

}  // namespace stillframe
