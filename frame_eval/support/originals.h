// Tells the functions and classes of a library from what a program has bound to their names.
//
// Programs and tests replace `np.mean` or `math.sqrt`, often with something that copies the name of
// the original. So an object is recognised by what such a copy leaves as it is: the name in its
// code and the module whose globals it uses, or its entry in a C module's table of functions.
#pragma once

#include <string_view>

#include "frame_eval/support/python.h"

namespace stillframe {

// The name that a function or a class was defined with, or an empty string. It is quick, and runs
// no Python code.
std::string_view DefinedName(PyObject* object);

// Whether this is the object that the module defines under that name. It is then remembered.
bool IsOriginal(std::string_view module, std::string_view name, PyObject* object);

// Whether this is the method that the class defines or inherits under that name.
bool IsOriginalMethod(PyTypeObject* type, std::string_view name, PyObject* method);

// `bound` is what the name is bound to now. The result is null if the original cannot be found, or
// if the name is only an alias. Any other than `bound` lives for good.
PyObject* FindOriginal(const char* module, const char* name, PyObject* bound);

// Whether the program has bound another callable to `np.<name>`.
bool IsReplacedInNumpy(PyObject* name);

// What NumPy's dispatcher calls for plain arrays, or else the function itself. Borrowed or null.
PyObject* ImplementationOf(PyObject* function);

}  // namespace stillframe
