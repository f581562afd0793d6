// The insides of CPython's own objects, and where its versions treat them differently.
#pragma once

#include <array>
#include <cstdint>

#include "codegen/ir/fast_path.h"
#include "frame_eval/cpython/instruction.h"
#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// `sum` keeps the rounding error of Python floats, and adds it at the end.
inline constexpr bool kSumCompensatesFloats = PY_MINOR_VERSION >= 12;
inline constexpr bool kSumCompensatesAllNumbers = PY_MINOR_VERSION >= 14;
// A real operand is not made complex first, which shows in the signs of zeros.
inline constexpr bool kMixesRealAndComplex = PY_MINOR_VERSION >= 14;

inline constexpr bool kInvertsBoolsQuietly = PY_MINOR_VERSION == 11;

// The number of slots for locals, cells and free variables, and the name of each.
int LocalSlotCount(PyCodeObject* code);
PyObject* SlotName(PyCodeObject* code, int slot);
bool IsCellSlot(PyCodeObject* code, int slot);

// A pointer that dies with a code object. Setting it returns false if memory ran out.
Py_ssize_t NewCodeExtra(freefunc destroy);
void* CodeExtra(PyCodeObject* code, Py_ssize_t index);
bool SetCodeExtra(PyCodeObject* code, Py_ssize_t index, void* extra);

PyObject* BuiltinsOf(PyObject* function);
void SetFunctionPart(PyObject* new_function, FunctionPart part, PyRef value);

// The getter of a `property`, the function of a `classmethod`, the dict of a view, or, as a number,
// the index of a named tuple's field.
inline PyObject* FirstFieldOf(PyObject* object) {
  return *reinterpret_cast<PyObject**>(object + 1);
}

// Borrowed, and null once it is dead.
PyObject* Referent(PyObject* weak_reference);

// Whether `case type(x)` binds the subject itself.
bool MatchesItself(PyTypeObject* type);

// What a name means in a module, or in a function. Borrowed. Null too where the interpreter has
// more to do: for a lazy import, and for a namespace that is not a plain dict.
PyObject* NameIn(PyObject* names, PyObject* name);

// It may say no for a dict that once had another key.
bool HasOnlyStringKeys(PyObject* dict);
PyObject* GlobalOf(PyObject* function, PyObject* name);

// Borrowed or null, with no error set. The first searches the bases too. The second makes no dict
// for an instance that keeps its attributes without one.
PyObject* FindInType(PyTypeObject* type, PyObject* name);
PyObject* ExistingDictOf(PyObject* object);

// The attributes of an instance that has no dict, or null. They are in the order of the names that
// its class has seen, to which more may be added; `name` is interned, and -1 means absent.
PyObject** InlineValuesOf(PyObject* object);
const Py_ssize_t& InlineNameCount(PyTypeObject* type);
int InlineIndexOf(PyTypeObject* type, PyObject* name);
// In a shortcut, for an instance of a class that has had such attributes. It requires that it has.
ir::Word InlineValuesOf(ir::Word object);

// In a shortcut: whether an int has at most one digit, and its value if so.
std::pair<ir::Word, ir::Word> ValueOfSmallInt(ir::Word integer);

// Of the iterator of a range of small ints: the next item, the bound and the step.
std::array<int64_t, 3> RangeIteratorState(PyObject* iterator);
PyRef NewRangeIterator(int64_t next, int64_t stop, int64_t step);

// The index and the sequence of an iterator over one, either way round; the count and the iterator
// of an `enumerate`; the tuple of iterators of a `zip`, and `None` if it is strict. Null if it is
// exhausted or unusual.
PyRef IteratorPart(PyObject* iterator, int part);
void SetIteratorIndex(PyObject* iterator, Py_ssize_t index);

}  // namespace stillframe::cpython
