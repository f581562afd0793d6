// Decides whether a built-in function can work on given objects without running the user's code.
// Such objects are called plain. An operation checks its arguments before it makes the call.
//
// What a call needs is a string with a letter for each argument. The last letter also applies to
// any further arguments.
//   a  anything, since it is only stored or passed on
//   k  a key, which is hashed or compared together with all that it holds
//   t  an object that is formatted as text together with all that it holds
//   n  a Python number, a string or `None`
//   i  a built-in container, whose items are only passed on
//   e  a source of entries: a dict, or a built-in container of pairs that start with a key
//   r  a list or a tuple of lists and tuples
//   s  a sequence that is searched for the next argument
//   c  a key that is compared with the next argument, which must be a key too
//   m  a container that is modified; `M` if its items are also compared, `S` if it is searched
#pragma once

#include <string_view>
#include "absl/functional/function_ref.h"
#include "frame_eval/support/python.h"

namespace stillframe::objects {

// Says whether a list or a dict may be read, or changed.
using Permission = absl::FunctionRef<bool(PyObject* container, bool changes)>;

constexpr bool Changes(char need) {
  return std::string_view("mMS").find(need) != std::string_view::npos;
}

// Whether the object meets the need. `next` is the following argument. A search or a comparison is
// checked only as far as the built-in itself would go.
bool MeetsNeed(char need, PyObject* object, Permission permits, PyObject* next = nullptr);

// Whether NumPy can work on the object without running the user's code. That holds for numbers,
// strings, arrays that hold no objects, dtypes, random generators, and tuples, lists, slices and
// ranges of them.
bool IsData(PyObject* object);
// Whether `IsData` holds for every instance of the class.
bool IsDataType(PyTypeObject* type);

// Whether such an iterator takes its items straight from a built-in container, or just counts.
bool IsPlainIterator(const PyTypeObject* type);
bool IsPlainContainer(const PyTypeObject* type);
bool IsDictView(const PyTypeObject* type);

PyTypeObject* DequeType();
PyTypeObject* DefaultDictType();

// Returns the function `sorted_by(keys, items, reverse)`, which sorts a list by a list of keys.
PyObject* SortedByFunction();
// Returns the function `zip_rows(rows)`, which is `zip(*rows)`.
PyObject* ZipRowsFunction();

}  // namespace stillframe::objects
