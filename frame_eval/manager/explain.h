// What the compiler makes of each line of a call, without running it.
#pragma once

#include "frame_eval/cpython/frame.h"

namespace stillframe {

// Returns (notes, graph): a list of (file, function, line, text), and the optimised graph as text.
PyObject* Explain(cpython::Frame frame);

}  // namespace stillframe
