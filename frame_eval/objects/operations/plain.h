// Which objects built-in functions can work on without running any of the user's code.
//
// A call's needs are a letter for each argument, of which the last repeats:
//   a  anything, since it is only stored or passed on
//   k  a key: it is hashed or compared, with all that it holds
//   t  text: it is formatted, with all that it holds
//   n  a number of Python's own, or text
//   i  a built-in container or iterator, whose items are only passed on
//   e  the same, whose items are keys, or pairs that start with one
//   r  a list or a tuple of lists and tuples
//   s  a sequence that is searched for the next argument
//   c  a key that is compared with the next argument, which is one too
//   m  a container that changes. It is `M` if its items are compared, and `S` if it is searched.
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

// It looks no further than the built-in will.
bool Meets(char need, PyObject* object, Permission permits, PyObject* next = nullptr);

// Whether NumPy can work on it without the user's code: numbers, text, arrays that hold no objects,
// dtypes, random generators, and tuples, lists, slices and ranges of them.
bool IsData(PyObject* object);
bool IsDataType(PyTypeObject* type);  // Whatever its value.

// An iterator that takes its items straight from a built-in container, or counts.
bool IsPlainIterator(const PyTypeObject* type);
bool IsPlainContainer(const PyTypeObject* type);
bool IsDictView(const PyTypeObject* type);

PyTypeObject* DequeType();
PyTypeObject* DefaultDictType();

// `sorted_by(keys, items, reverse)`: the items of one list, in the order of those of another.
PyObject* SortedByFunction();
// `zip_rows(rows)`: `zip(*rows)`.
PyObject* ZipRowsFunction();

}  // namespace stillframe::objects
