// Predicts what would happen if references were released, without releasing them.
//
// Compiled code counts no references, so whatever it drops dies later than it would in Python. That
// is harmless unless the death runs a finaliser or frees much memory. So compiled code never
// releases the last reference to such an object: the region leaves, and our interpreter does it.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// Whether the object holds no others and cannot have a finaliser, like a number or a string.
inline bool IsAtom(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  return (type->tp_flags & (Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HEAPTYPE)) == 0 &&
         type->tp_weaklistoffset == 0;
}

// The size of the object's own data, for the types where that can be large. Otherwise it is 0.
int64_t BytesOf(PyObject* object);

// Whether the object is an array that owns its data, holds no objects and has no weak references.
bool IsPlainArray(PyObject* object);

// Whether the object is a small atom or plain array, whose death nobody could notice.
bool IsNegligible(PyObject* object);

// Whether the object has only one reference, and releasing that might be noticed.
inline bool IsNoticeableLastReference(PyObject* object) {
  return object != nullptr && Py_REFCNT(object) == 1 && !IsNegligible(object);
}

// Whether a short search shows that the object leads to no finaliser and to nothing large. The
// answer does not depend on reference counts.
bool IsSmallAndInert(PyObject* object);

// An estimate of the memory that would be freed with the object.
int64_t BytesOwnedBy(PyObject* object);

// Simulates releases to find out what would die, like trial deletion in a cycle collector.
class TrialRelease {
 public:
  // Counts references to an object that the program itself does not have.
  using CountBorrowed = absl::FunctionRef<int64_t(PyObject*)>;

  // Simulates releasing one reference to the object, and the references of all that dies as a
  // result. That takes about as long as the real release would. If the search exceeds
  // `most_visits`, the release is assumed to run code.
  void Release(PyObject* object, CountBorrowed borrowed, int64_t most_visits = 250'000);

  // Notes that a simulated release is about to happen for real, so that it is not counted twice.
  void Confirm(PyObject* object);

  bool may_run_code() const { return may_run_code_; }
  int64_t freed_bytes() const { return freed_bytes_; }
  int64_t cost() const { return cost_; }  // Roughly, in nanoseconds.

  // The caller sets this if it knows that the generators have no clean-up to run.
  bool ignores_generators = false;
  int64_t visits_for_any = INT64_MAX;  // A further limit on each search.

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
// classes. It counts `visits_left` down, and returns true if that runs out.
bool MayReachFinalizer(std::vector<PyObject*> objects, int64_t& visits_left);

}  // namespace stillframe
