#include "frame_eval/guards/lifetimes.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "frame_eval/cpython/frame.h"
#include "frame_eval/cpython/small_ints.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

// A weak reference with no callback does not matter. It reveals a death only when it is called, and
// compiled code releases all that is dead before it calls unknown code.
bool HasWeakCallback(PyObject* object) {
  const Py_ssize_t offset = Py_TYPE(object)->tp_weaklistoffset;
  if (offset == 0) return false;
  const auto* reference =
      *reinterpret_cast<PyWeakReference**>(reinterpret_cast<char*>(object) + offset);
  while (reference != nullptr && reference->wr_callback == nullptr) reference = reference->wr_next;
  return reference != nullptr;
}

bool HasFinalizer(PyObject* object) {
  return (Py_TYPE(object)->tp_finalize != nullptr && !cpython::IsFinishedGenerator(object)) ||
         Py_TYPE(object)->tp_del != nullptr || HasWeakCallback(object);
}

// Classes and modules are part of cycles, so only the collector can free them.
bool IsNamespace(PyObject* object) { return PyType_Check(object) || PyModule_CheckExact(object); }

// Most objects lack the buffer protocol, which is quicker to test than their base classes.
bool IsArray(PyObject* object) {
  const PyBufferProcs* buffer = Py_TYPE(object)->tp_as_buffer;
  return buffer != nullptr && buffer->bf_getbuffer != nullptr && HasNumpy() &&
         PyArray_Check(object);
}

// Visits each object that `object` refers to, until `visit` returns false. Returns whether it has
// visited them all.
template <typename Visit>
bool ForEachReferent(PyObject* object, Visit visit) {
  if (IsArray(object)) {
    PyArrayObject* array = AsArray(object);
    if (PyArray_BASE(array) != nullptr) {
      if (!visit(PyArray_BASE(array))) return false;
    } else if (PyDataType_REFCHK(PyArray_DESCR(array))) {
      if (!PyArray_ISOBJECT(array)) return false;
      for (PyObject* item :
           std::span(static_cast<PyObject**>(PyArray_DATA(array)), PyArray_SIZE(array))) {
        if (item != nullptr && !visit(item)) return false;
      }
    }
  }
  if (PyFunction_Check(object)) {
    // The globals are skipped, since the module keeps them alive.
    return std::ranges::all_of(
        std::array{PyFunction_GET_CLOSURE(object), PyFunction_GET_DEFAULTS(object),
                   PyFunction_GET_KW_DEFAULTS(object),
                   reinterpret_cast<PyFunctionObject*>(object)->func_dict},
        [visit](PyObject* part) { return part == nullptr || visit(part); });
  }
  if (PyObject_IS_GC(object) == 0) return true;
  const visitproc forward = [](PyObject* referent, void* visitor) {
    return (*static_cast<Visit*>(visitor))(referent) ? 0 : 1;
  };
  return Py_TYPE(object)->tp_traverse(object, forward, &visit) == 0;
}

// Such lists and tuples are often long, so they are worth a quicker search.
bool HoldsOnlyShortNumbers(PyObject* object) {
  return (PyList_CheckExact(object) || PyTuple_CheckExact(object)) &&
         std::ranges::all_of(ItemsOfSequence(object), [](PyObject* item) {
           return item != nullptr &&
                  (PyFloat_CheckExact(item) ||
                   (PyLong_CheckExact(item) && cpython::ValueOfOneDigit(item).has_value()));
         });
}

}  // namespace

bool IsPlainArray(PyObject* object) {
  if (!HasNumpy() || !PyArray_CheckExact(object)) return false;
  const auto* array = reinterpret_cast<PyArrayObject_fields*>(object);
  return array->weakreflist == nullptr && array->base == nullptr &&
         !PyDataType_REFCHK(array->descr);
}

int64_t BytesOf(PyObject* object) {
  if (PyFloat_CheckExact(object)) return 0;
  if (PyLong_CheckExact(object)) return cpython::BytesOfDigits(object);
  if (PyUnicode_Check(object)) return PyUnicode_GET_LENGTH(object);
  if (PyBytes_Check(object) || PyByteArray_CheckExact(object)) return Py_SIZE(object);
  if (PyList_Check(object) || PyTuple_Check(object))
    return Py_SIZE(object) * int64_t{sizeof(PyObject*)};
  const bool owns_array = IsArray(object) && PyArray_BASE(AsArray(object)) == nullptr;
  return owns_array ? PyArray_NBYTES(AsArray(object)) : 0;
}

bool IsNegligible(PyObject* object) {
  return (IsAtom(object) || IsPlainArray(object)) &&
         BytesOf(object) < tuning::kLeastNoticeableBytes;
}

bool IsSmallAndInert(PyObject* object) {
  std::array<PyObject*, 8> pending;
  size_t count = 0;
  int visits_left = 24;
  const auto add = [&](PyObject* next) {
    if (--visits_left < 0) return false;
    if (IsNamespace(next) || IsNegligible(next)) return true;
    if (count == pending.size() || IsAtom(next) || IsArray(next) || HasFinalizer(next))
      return false;
    pending[count++] = next;
    return true;
  };
  bool is_inert = add(object);
  for (size_t i = 0; is_inert && i < count; ++i) is_inert = ForEachReferent(pending[i], add);
  return is_inert;
}

int64_t BytesOwnedBy(PyObject* object) {
  int64_t bytes = 0;
  absl::InlinedVector<PyObject*, 16> pending = {object};
  while (!pending.empty()) {
    PyObject* next = pending.back();
    pending.pop_back();
    bytes += BytesOf(next);
    // Only the first few parts of a container are sampled.
    int samples_left = 32;
    ForEachReferent(next, [&](PyObject* part) {
      if (Py_REFCNT(part) == 1 && part != object && !IsNamespace(part)) pending.push_back(part);
      return --samples_left > 0;
    });
  }
  return bytes;
}

TrialRelease::Entry& TrialRelease::EntryFor(PyObject* object) {
  for (auto& [key, entry] : first_entries_) {
    if (key == object) return entry;
  }
  if (first_entries_.size() == first_entries_.capacity()) return other_entries_[object];
  return first_entries_.emplace_back(object, Entry()).second;
}

void TrialRelease::Release(PyObject* object, CountBorrowed borrowed, int64_t most_visits) {
  most_visits = std::min(most_visits, visits_for_any);
  absl::InlinedVector<PyObject*, 16> pending;
  const auto add = [&](PyObject* referent) {
    if (!IsNamespace(referent) &&
        (!IsAtom(referent) || BytesOf(referent) >= tuning::kLeastNoticeableBytes))
      pending.push_back(referent);
    cost_ += tuning::kTimeOfTrialVisit;
    return --most_visits > 0;
  };
  if (object != nullptr) add(object);
  for (size_t i = 0; i < pending.size() && !may_run_code_; ++i) {
    PyObject* next = pending[i];
    cost_ += tuning::kTimeOfTrialObject;
    // An object whose only reference is from a dead one cannot be met again, so it needs no entry.
    if (i == 0 || Py_REFCNT(next) > 1) {
      Entry& entry = EntryFor(next);
      if (++entry.released + borrowed(next) < Py_REFCNT(next) || std::exchange(entry.is_dead, true))
        continue;
    }
    freed_bytes_ += BytesOf(next);
    if (HoldsOnlyShortNumbers(next)) {
      cost_ += Py_SIZE(next);
      continue;
    }
    may_run_code_ = (HasFinalizer(next) && !(ignores_generators && PyGen_CheckExact(next))) ||
                    !ForEachReferent(next, add);
  }
}

void TrialRelease::Confirm(PyObject* object) {
  if (object == nullptr || IsAtom(object) || IsNamespace(object)) return;
  Entry& entry = EntryFor(object);
  if (--entry.released == 0) entry.is_dead = false;
}

bool MayReachFinalizer(std::vector<PyObject*> objects, int64_t& visits_left) {
  absl::flat_hash_set<PyObject*> seen;
  const PyObject* last_class = nullptr;
  const auto add = [&](PyObject* object) {
    if (!IsAtom(object) && object != last_class) objects.push_back(object);
    if (PyType_Check(object)) last_class = object;
    return --visits_left > 0;
  };
  while (!objects.empty()) {
    PyObject* object = objects.back();
    objects.pop_back();
    if (object == nullptr || PyModule_CheckExact(object)) continue;
    if (Py_REFCNT(object) > 1 && seen.contains(object)) continue;
    const size_t pending = objects.size();
    const int64_t visits_before = visits_left;
    if (!PyType_Check(object)) {
      if (HasFinalizer(object) || !ForEachReferent(object, add)) return true;
    } else if (PyType_HasFeature(AsType(object), Py_TPFLAGS_IMMUTABLETYPE) == 0) {
      add(AsType(object)->tp_bases);
      add(AsType(object)->tp_dict);
    }
    // A small object that leads nowhere is quicker to visit again than to remember.
    if (Py_REFCNT(object) > 1 &&
        (objects.size() > pending || visits_before - visits_left > tuning::kVisitsWorthRemembering))
      seen.insert(object);
  }
  return false;
}

}  // namespace stillframe
