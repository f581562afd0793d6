// What `try_ast` and `to_static` attach to a callable, and the call that arms the frame hook.
#pragma once

#include "frame_eval/guards/attributes.h"
#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/support/options.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// The collector cannot see what it refers to, so it refers to nothing that could lead back to it.
struct Decoration {
  DecorationHead head;
  // Weak references to the Python functions that a call may reach, from the outermost. Their frames
  // are the ones that are compiled.
  PyRef functions;
  PyRef arguments;  // Of the decorator, as Python has them.
  Options options;
  int calls_to_skip = 0;
  Stats stats;
};

// An object that owns a `Decoration`. `functions` is a tuple. It sets an error if it fails.
PyRef NewDecoration(PyObject* functions, const Options& options, PyObject* arguments);
Decoration& AsDecoration(PyObject* owner);

// Calls `callable` on behalf of `self`, which is what the program has called.
PyObject* CallDecorated(Decoration& decoration, PyObject* self, PyObject* callable,
                        PyObject* const* arguments, size_t count, PyObject* keywords);

// From now on, calls of this very function are compiled. It sets an error if it fails.
bool DecorateInPlace(PyObject* function, PyObject* decoration);

}  // namespace stillframe
