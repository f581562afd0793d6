// The entry points for code with no decorator: the functions that `sf.accelerate` watches, and a
// script's top-level statements.
//
// A permanent frame hook would slow every call, so each watched function is diverted instead (see
// cpython/diversion.h). Its calls then reach `RunFrame` with a `Watch`, which decides when
// compiling will pay (see tiering/watch.h).
#pragma once

#include "frame_eval/tiering/watch.h"

namespace stillframe {

// With `is_eager`, regions are compiled at once, without having to show that they pay.
std::shared_ptr<Acceleration> NewAcceleration(const Options& options, bool is_eager);

// Does what `exec(code, globals)` does, and watches the code if it has a loop or defines functions.
PyObject* RunTopLevel(PyCodeObject* code, PyObject* globals,
                      const std::shared_ptr<Acceleration>& acceleration);

// Returns (stats, is retired, remarks, compiled lines), or `None` for code that is not watched.
PyObject* DescribeWatch(PyCodeObject* code);

}  // namespace stillframe
