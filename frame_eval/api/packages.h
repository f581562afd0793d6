// What `_packages` asks of the compiler. These return null with an error set, or as `_native.pyi`
// says.
#pragma once

#include "frame_eval/cpython/frame.h"

namespace stillframe {

// The frame has the function and a tuple of arguments. `name_parameter` is called with each
// captured array and its path.
PyObject* ExportGraph(cpython::Frame frame, PyObject* open_axes, bool speculates, bool has_numpy,
                      PyObject* name_parameter);

PyObject* CheckManifest(PyObject* module, PyObject* text);
PyObject* LoadSignature(PyObject* module, PyObject* arguments);
PyObject* CompileAhead(PyObject* module, PyObject* arguments);

}  // namespace stillframe
