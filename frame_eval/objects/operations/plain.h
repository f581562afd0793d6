// Decides whether a built-in function can work on given objects without running the user's code.
// Such objects are called plain. An operation checks its arguments before it makes the call.
#pragma once

#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "frame_eval/objects/operations/needs.h"
#include "frame_eval/support/python.h"

namespace stillframe::objects {

// Says whether a list or a dict may be read, or changed.
using Permission = absl::FunctionRef<bool(PyObject* container, bool changes)>;

// Whether the object meets the need. `rest` are the arguments that follow it. A search or a
// comparison is checked only as far as the built-in itself would go.
bool MeetsNeed(Need need, PyObject* object, Permission permits,
               std::span<PyObject* const> rest = {});

// Computes `wanted in container`, where that compares the items in turn. Returns nothing, perhaps
// with an error set, if it would run the user's code or raise.
std::optional<bool> ContainsPlainly(PyObject* container, PyObject* wanted, Permission permits);

// Whether NumPy can work on the object without running the user's code. That holds for numbers,
// strings, arrays that hold no objects, dtypes, random generators, and tuples, lists, slices and
// ranges of them.
bool IsData(PyObject* object);
// Whether `IsData` holds for every instance of the class.
bool IsDataType(PyTypeObject* type);

// Whether such an iterator takes its items straight from a built-in container, or just counts.
bool IsPlainIterator(const PyTypeObject* type);
// Whether the class is one of the user's, and has neither `__bool__` nor `__len__`.
bool AreInstancesTrue(const PyTypeObject* type);
bool IsPlainContainer(const PyTypeObject* type);
bool IsDictView(const PyTypeObject* type);

PyTypeObject* DequeType();
PyTypeObject* DefaultDictType();

// Returns the function `sorted_by(keys, items, reverse)`, which sorts a list by a list of keys.
PyObject* SortedByFunction();
// Returns the function `zip_rows(rows)`, which is `zip(*rows)`.
PyObject* ZipRowsFunction();

}  // namespace stillframe::objects
