// Tells a library's own functions and classes from a program's replacements for them.
//
// Programs and tests replace `np.mean` or `math.sqrt`, often with something that copies the name of
// the original. Capture must not compile that as if it were the original. So an object is
// recognised by what such a copy does not imitate: the name in its code and the module whose
// globals it uses, or its entry in a C module's table of functions.
#pragma once

#include <string_view>

#include "frame_eval/support/python.h"

namespace stillframe {

// The name that a function or a class was defined with, or an empty string. It is quick, and runs
// no Python code.
std::string_view DefinedName(PyObject* object);

// Whether this is the object that the module defines under that name. If so, it is remembered for
// `FindOriginal`.
bool IsOriginal(std::string_view module, std::string_view name, PyObject* object);

// Whether this is the method that the class defines or inherits under that name.
bool IsOriginalMethod(PyTypeObject* type, std::string_view name, PyObject* method);

// Returns the module's own object of that name, given `bound`, to which the name is bound now. The
// result is null if the original cannot be found, or if the name is only an alias. It is borrowed,
// and lives for good unless it is `bound`.
PyObject* FindOriginal(const char* module, const char* name, PyObject* bound);

// Whether the program has bound another callable to `np.<name>`.
bool IsReplacedInNumpy(PyObject* name);

// Returns what NumPy's `__array_function__` dispatcher calls for plain arrays, or the function
// itself if it is not a dispatcher. The result is borrowed, and may be null.
PyObject* ImplementationOf(PyObject* function);

}  // namespace stillframe
