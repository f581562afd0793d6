// Looks at an object's attributes without running any of the user's code. Each function checks
// anew that this is safe, since a class can change at any time, and returns null if it is not.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe {

// `object.name`, of an instance or a class, if that involves no property or hook.
PyRef PlainAttribute(PyObject* object, PyObject* name);
// The function of the class that `object.name` would bind.
PyRef UnboundMethod(PyObject* object, PyObject* name);
// The function behind a `property`.
PyRef PropertyGetter(PyObject* object, PyObject* name);

// Whether `object.name = value` simply stores the value.
bool StoresPlainly(PyObject* object, PyObject* name);

}  // namespace stillframe
