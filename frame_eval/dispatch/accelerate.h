// The way in for functions that are watched, and for a script's own statements.
#pragma once

#include "frame_eval/tiering/watch.h"

namespace stillframe {

std::shared_ptr<Acceleration> NewAcceleration(const Options& options, bool is_eager);

// As `exec(code, globals)`.
PyObject* RunTopLevel(PyCodeObject* code, PyObject* globals,
                      const std::shared_ptr<Acceleration>& acceleration);

// Returns (stats, is retired, remarks, parts), or `None` for code that is not watched.
PyObject* DescribeWatch(PyCodeObject* code);

}  // namespace stillframe
