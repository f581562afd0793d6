// The callable that `try_ast` and `to_static` return. It arms the frame hook for one call at a
// time.
#pragma once

#include "frame_eval/manager/options.h"
#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// Sets an error if it fails.
bool CreateWrapperTypes();

// `functions` is a tuple of the Python functions that a call of `callable` may reach, from the
// outermost; their frames are the ones that are compiled.
PyObject* NewWrapper(PyObject* callable, PyObject* functions, const Options& options,
                     PyObject* arguments);

PyObject* ArgumentsOf(PyObject* wrapper);
const Stats& StatsOf(PyObject* wrapper);

}  // namespace stillframe
