// Predicts what would happen if references were released, without releasing them.
//
// Compiled code counts no references, so whatever it drops dies later than it would in Python. That
// is harmless unless the death runs a finaliser or frees much memory. So compiled code never
// releases the last reference to such an object: the region leaves, and the interpreter does it.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// Whether it holds no other object and can have no finaliser, as a number or a string.
inline bool IsAtom(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  return (type->tp_flags & (Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HEAPTYPE)) == 0 &&
         type->tp_weaklistoffset == 0;
}

// Of an object's own data, where that can be large.
int64_t BytesOf(PyObject* object);

// An array that owns its data, holds no objects and is not weakly referenced.
bool IsPlainArray(PyObject* object);

// Whether it can be told at a glance that nobody would notice when the object dies.
bool IsNegligible(PyObject* object);

// Whether the one reference that the caller knows of is all that keeps something of note alive.
inline bool IsLastOfNote(PyObject* object) {
  return object != nullptr && Py_REFCNT(object) == 1 && !IsNegligible(object);
}

// Whether a short look shows that it leads to no finaliser and to nothing large, whoever else
// refers to its parts.
bool IsSmallAndInert(PyObject* object);

// An estimate of the memory that would be freed with the object.
int64_t BytesOwnedBy(PyObject* object);

// Trial deletion, as in a cycle collector.
class TrialRelease {
 public:
  // Counts references to an object that the program itself does not have.
  using CountBorrowed = absl::FunctionRef<int64_t(PyObject*)>;

  // Gives up one reference, and those of all that dies with it. That takes about as long as the
  // deaths would. If more dies than `most_visits` can search, it is assumed to run code.
  void Release(PyObject* object, CountBorrowed borrowed, int64_t most_visits = 250'000);

  // The reference that was given up is about to be released for real.
  void Confirm(PyObject* object);

  bool may_run_code() const { return may_run_code_; }
  int64_t freed_bytes() const { return freed_bytes_; }
  int64_t cost() const { return cost_; }  // In nanoseconds; see tiering/ledger.h.

  bool ignores_generators = false;  // They are known to have no clean-up to run.

 private:
  struct Entry {
    int64_t released = 0;
    bool is_dead = false;
  };

  Entry& EntryFor(PyObject* object);

  // Most trials meet only a few objects, and run on every entry to a region.
  absl::InlinedVector<std::pair<PyObject*, Entry>, 8> first_entries_;
  absl::flat_hash_map<PyObject*, Entry> other_entries_;
  bool may_run_code_ = false;

  int64_t freed_bytes_ = 0;
  int64_t cost_ = 0;
};

// Whether the objects may lead to one with a finaliser, through containers, instances and their
// classes. It counts `visits_left` down, and at zero assumes so.
bool MayReachFinalizer(std::vector<PyObject*> objects, int64_t& visits_left);

}  // namespace stillframe
