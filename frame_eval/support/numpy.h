// Includes and loads NumPy's C API, and converts between its dtypes and ours.
//
// All files must get NumPy's headers from here, so that they share one table of API functions.
#pragma once

#include "frame_eval/support/python.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL stillframe_numpy_api
#ifndef STILLFRAME_DEFINES_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#define NO_IMPORT_UFUNC
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>
#include <numpy/ufuncobject.h>

#include <optional>
#include <string_view>
#include <utility>

#include "runtime/dtype.h"

namespace stillframe {

// Imports NumPy, loads its C API and gives the runtime its matrix products. Sets an error if it
// fails. Until then the API's types are stand-ins that no object has, so tests such as
// `PyArray_Check` are safe, and code that has no use for NumPy is compiled without it.
bool ImportNumpy();

// The major and minor version of the loaded NumPy, or zeros if there is none.
using Release = std::pair<int, int>;
Release NumpyRelease();
// docs/development.md says how to test a newer release and raise this.
inline constexpr Release kNewestTestedNumpy = {2, 6};
bool HasNumpy();
// Loads the C API if the program has finished importing NumPy. Returns `HasNumpy()`.
bool NoticeNumpy();

inline PyArrayObject* AsArray(PyObject* object) { return reinterpret_cast<PyArrayObject*>(object); }

// Returns a borrowed reference.
PyArray_Descr* DescrOf(DType dtype);

// Returns nothing if compiled code could not give its results exactly this dtype. That rules out
// byte-swapped dtypes, those with metadata, and `longlong`, whose scalars have a type of their own.
std::optional<DType> DTypeOf(const PyArray_Descr* descr);
std::optional<DType> DTypeOfScalarType(const PyTypeObject* type);

inline bool IsUfunc(PyObject* object) {
  return std::string_view(Py_TYPE(object)->tp_name) == "numpy.ufunc";
}
inline const PyUFuncObject& AsUfunc(PyObject* object) {
  return *reinterpret_cast<PyUFuncObject*>(object);
}

// Where a NumPy scalar keeps its value.
inline char* ScalarData(PyObject* scalar) { return reinterpret_cast<char*>(scalar + 1); }

}  // namespace stillframe
