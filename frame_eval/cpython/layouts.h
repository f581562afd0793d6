// Gives access to the private fields of CPython's objects, and says where its versions differ.
//
// Guards, fast paths and exits must read and build iterators, functions and instances without
// running Python code, and the public API has no way to do that. self_check.h checks the main
// layouts at import.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "codegen/ir/fast_path.h"
#include "frame_eval/cpython/instruction.h"
#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// Whether `sum` tracks its rounding error and adds it at the end: for floats, and for all numbers.
inline constexpr bool kSumCompensatesFloats = PY_MINOR_VERSION >= 12;
inline constexpr bool kSumCompensatesAllNumbers = PY_MINOR_VERSION >= 14;
// Whether a real operand stays real beside a complex one. It shows in the signs of zeros.
inline constexpr bool kMixesRealAndComplex = PY_MINOR_VERSION >= 14;

// Whether `~True` gives no deprecation warning.
inline constexpr bool kInvertsBoolsQuietly = PY_MINOR_VERSION == 11;

// The number of slots for locals, cells and free variables, and the name of each.
int LocalSlotCount(PyCodeObject* code);
PyObject* SlotName(PyCodeObject* code, int slot);
bool IsCellSlot(PyCodeObject* code, int slot);

// An extra is a pointer that a code object holds for us, and destroys when it dies. `NewCodeExtra`
// reserves an index in all code objects. `SetCodeExtra` returns false if memory runs out.
Py_ssize_t NewCodeExtra(freefunc destroy);
void* CodeExtra(PyCodeObject* code, Py_ssize_t index);
bool SetCodeExtra(PyCodeObject* code, Py_ssize_t index, void* extra);

PyObject* BuiltinsOf(PyObject* function);
void SetFunctionPart(PyObject* new_function, FunctionPart part, PyRef value);

// Reads the first field after an object's header. That is the getter of a `property`, the function
// of a `classmethod`, the dict of a view, or, as a number, the index of a named tuple's field.
inline PyObject* FirstFieldOf(PyObject* object) {
  return *reinterpret_cast<PyObject**>(object + 1);
}

// Returns a borrowed reference, or null once the referent is dead.
PyObject* Referent(PyObject* weak_reference);

// Whether `case type(x)` binds the subject itself.
bool MatchesItself(PyTypeObject* type);

// Looks a name up in a namespace, and returns a borrowed reference. It is null if the name is
// missing, and also where CPython has more to do: for a lazy import, or for all but a plain dict.
PyObject* NameIn(PyObject* names, PyObject* name);

// It may return false for a dict that once had a key of another type.
bool HasOnlyStringKeys(PyObject* dict);
// Does what `NameIn` does, in the function's globals and then in its built-ins.
PyObject* GlobalOf(PyObject* function, PyObject* name);

// These return a borrowed reference or null, with no error set. The first searches the bases too.
// The second does not create a dict for an instance that keeps its attributes without one.
PyObject* FindInType(PyTypeObject* type, PyObject* name);
PyObject* ExistingDictOf(PyObject* object);

// An instance with no dict keeps its attributes in an array, which this returns, or else null. They
// are in the order in which its class first saw their names, and that list of names can grow.
// `InlineIndexOf` takes an interned name, and returns -1 if it is absent.
PyObject** InlineValuesOf(PyObject* object);
const Py_ssize_t& InlineNameCount(PyTypeObject* type);
int InlineIndexOf(PyTypeObject* type, PyObject* name);
// Whether that list has the name. It takes any class.
bool InstancesHaveHad(PyTypeObject* type, PyObject* name);
// Emits `InlineValuesOf` for a fast path, which fails if the instance has no such array. The class
// must be one whose instances have had inline values.
ir::Word InlineValuesOf(ir::Word object);

// CPython has a single object for each of these ints.
inline constexpr int kLeastSmallInt = -5;
inline constexpr int kSmallIntCount = PY_MINOR_VERSION >= 15 ? 1030 : 262;
// Making an int of this value gives one with room for any short int, which has at most two digits.
inline constexpr int64_t kIntOfTwoDigits = int64_t{1} << PyLong_SHIFT;

// These emit parts of fast paths. The first gives whether an int is short, and its value if so.
std::pair<ir::Word, ir::Word> ValueOfShortInt(ir::Word integer);
ir::Word HasRoomFor(ir::Word integer, ir::Word value);
// The fast path fails unless the value is short. The object is no valid int if the value is 0.
void OverwriteInt(ir::Word integer, ir::Word value);
ir::Word IsCompactAscii(ir::Word text);

// Whether the list of names that the class's instances share is full, so that some may have a dict.
bool HasNoRoomForNames(PyTypeObject* type);

// Remembers where a dict has an interned name, or that it lacks the name, for as long as no key is
// added. Another dict could be mistaken for the first only in lacking the name.
class NameCache {
 public:
  // The dict must be an exact one.
  PyObject* LookUp(PyObject* dict, PyObject* name) {
    const auto* words =
        reinterpret_cast<const Py_ssize_t*>(reinterpret_cast<PyDictObject*>(dict)->ma_keys);
    if (words != keys_ || words[2] != usable_ || words[3] != entry_count_)
      return Refill(dict, name);
    if (entry_ == nullptr) return nullptr;
    return entry_[0] == name ? entry_[1] : Refill(dict, name);
  }

 private:
  PyObject* Refill(PyObject* dict, PyObject* name);

  const Py_ssize_t* keys_ = nullptr;
  Py_ssize_t usable_ = 0;
  Py_ssize_t entry_count_ = 0;
  PyObject* const* entry_ = nullptr;  // The key, and then the value.
};

// Returns three words that say where a dict keeps a name, if it has it and fast paths can read it.
std::optional<std::array<int64_t, 3>> LocateName(PyObject* names, PyObject* name);
// These emit parts of fast paths. The first fails unless the instance has a dict that nothing else
// refers to. Its class must have a managed dict.
ir::Word UnsharedDictOf(ir::Word instance);
// Gives the address of the name's value, and fails unless the name is still at that location.
ir::Word PlaceOfName(ir::Word dict, ir::Word name, const std::array<ir::Word, 3>& location);
// Fails if anything has to be told when a value of the dict is replaced.
void RequireNoWatcher(ir::Word dict);
// Fails unless a few probes show that the dict lacks the name.
void RequireAbsence(ir::Word dict, ir::Word name);
// Fails unless the garbage collector knows of the dict, which may then hold any object.
void RequireTracked(ir::Word dict);

// While it exists, making an object does not start the garbage collector, and so runs no finaliser.
class CollectorPause {
 public:
  CollectorPause() : was_enabled_(kCollectsOnAllocation && PyGC_Disable() != 0) {}
  CollectorPause(const CollectorPause&) = delete;
  CollectorPause& operator=(const CollectorPause&) = delete;
  ~CollectorPause() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  static constexpr bool kCollectsOnAllocation = PY_MINOR_VERSION == 11;
  bool was_enabled_;
};

// Returns the next item, the bound and the step of an iterator over a range of 64-bit ints.
std::array<int64_t, 3> RangeIteratorState(PyObject* iterator);
PyRef NewRangeIterator(int64_t next, int64_t stop, int64_t step);

// Returns part 0 or 1 of an iterator's state, or null if it is exhausted or unusual. The parts are:
// - for an iterator over a sequence, forwards or backwards, the index and the sequence;
// - for an `enumerate`, the count and the inner iterator;
// - for a `zip`, the tuple of iterators, and `None` if it is strict or else null.
PyRef IteratorPart(PyObject* iterator, int part);
void SetIteratorIndex(PyObject* iterator, Py_ssize_t index);

}  // namespace stillframe::cpython
