// The native side of `stillframe._packages`: it exports, loads and compiles a package's graphs.
//
// Each function returns null with an error set if it fails. `_native.pyi` gives the types of their
// arguments and results.
#pragma once

#include "frame_eval/cpython/frame.h"

namespace stillframe {

// Returns the serialised graph as bytes, or (file, line, reason, remedy) if it cannot be exported.
// The frame's locals are the function and a tuple of its arguments. `name_parameter` is called with
// each captured array and its path, and returns its name. See `capture::core::ExportRequest` too.
PyObject* ExportGraph(cpython::Frame frame, PyObject* open_axes, bool speculates, bool has_numpy,
                      PyObject* name_parameter);

// Raises `ValueError` unless the bytes are a valid manifest.
PyObject* CheckManifest(PyObject* module, PyObject* text);
// Parses the graphs of one exported function, and returns a capsule of a `LoadedSignature`.
PyObject* LoadSignature(PyObject* module, PyObject* arguments);
// Compiles such a capsule's graphs for a target, and returns the code as bytes.
PyObject* CompileAhead(PyObject* module, PyObject* arguments);

}  // namespace stillframe
