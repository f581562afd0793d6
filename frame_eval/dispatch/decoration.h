// Holds the state that `try_ast` and `to_static` attach to a callable, and makes its calls.
//
// A decorated call installs the frame hook and then calls the function in the ordinary way. CPython
// thus binds the arguments and builds a real frame, which the hook passes to `RunFrame`. A function
// is either decorated in place (see cpython/diversion.h) or wrapped (see static_function.h).
#pragma once

#include "frame_eval/guards/attributes.h"
#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/support/options.h"
#include "frame_eval/support/python.h"
#include "frame_eval/tiering/timed_calls.h"

namespace stillframe {

// The garbage collector cannot see these references, so none of them may lead back to the owner.
struct Decoration {
  DecorationHead head;
  // Weak references to the Python functions that a call may reach, from the outermost. Their frames
  // are the ones that are compiled.
  PyRef functions;
  PyRef arguments;  // The decorator's options as a Python object, an `_options.Options`.
  Options options;
  // A weak reference to a copy of a function that is decorated in place, or null. Calling that is
  // the quickest way to CPython.
  PyRef undecorated;
  CallComparisons calls{/*is_favoured=*/true};
  Stats stats;
};

// Returns a capsule that owns a `Decoration`, or null with an error set. `functions` is a tuple.
PyRef NewDecoration(PyObject* functions, const Options& options, PyObject* arguments);
Decoration& AsDecoration(PyObject* owner);

// Calls `callable` with the frame hook installed. `self` is the object that the program has called:
// a wrapper, or else `callable` itself. The last three parameters are those of a vectorcall.
PyObject* CallDecorated(Decoration& decoration, PyObject* self, PyObject* callable,
                        PyObject* const* arguments, size_t count, PyObject* keywords);

// Has all later calls of this function object compiled. Returns false with an error set on failure.
bool DecorateInPlace(PyObject* function, PyObject* undecorated, PyObject* decoration);

}  // namespace stillframe
