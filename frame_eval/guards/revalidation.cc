#include "frame_eval/guards/revalidation.h"

#include <algorithm>
#include <bit>

#include "frame_eval/guards/lifetimes.h"
#include "frame_eval/support/numpy.h"
#include "runtime/memory/buffers.h"

namespace stillframe {
namespace {

using enum Source::Kind;

bool IsVariable(const Source& source) {
  return std::ranges::count(std::array{kGlobal, kModuleAttribute, kCellContents, kItem, kDictValue,
                                       kDictItem, kAttribute},
                            source.kind) != 0;
}

// Whether other code can make the source give another object. It cannot reach the frame's stack,
// where the iterators are, and a change to the frame's locals is noticed elsewhere.
bool MayChange(const InputPlan& plan, const Source& source) {
  if (source.kind == kItem) return plan.inputs[source.parent].guard.type != &PyTuple_Type;
  return source.parent >= 0 &&
         std::ranges::count(std::array{kItself, kIsSameAs, kClosure, kField, kFixedAttribute,
                                       kIteratorPart, kArgumentsOfGetter, kIsUnshared},
                            source.kind) == 0;
}

// Whether an object that has passed the guard may come to fail it.
bool MayFail(const Guard& guard) {
  return guard.kind == Guard::Kind::kArray ||
         (guard.length >= 0 && PyType_FastSubclass(guard.type, Py_TPFLAGS_TUPLE_SUBCLASS) == 0);
}

bool HasSameSlots(const Input& input, int index, PyObject* object, const LoadedInputs& loaded) {
  absl::InlinedVector<int64_t, 16> slots(input.guard.MostSlots());
  const int64_t handle = runtime::BorrowedHandle(index);
  int64_t* end = input.guard.Unbox(object, {&handle, 1}, slots.data());
  return std::equal(slots.data(), end, loaded.slots.begin() + input.first_slot);
}

// Whether `now`, which the input's source gives, can stand for `before`.
bool IsAsBefore(const Input& input, int index, PyObject* now, const PyObject* before,
                const LoadedInputs& loaded) {
  const Guard& guard = input.guard;
  if (!guard.Holds(now)) return false;
  if (now == before && guard.kind != Guard::Kind::kArray) return true;
  // Each load may make a new object for these. A method's parts are inputs of their own.
  const bool is_made_anew = guard.is_scalar() || guard.kind == Guard::Kind::kEqualString ||
                            input.source.kind == kOwnNames;
  if (now != before && guard.type == &PyMethod_Type)
    return PyMethod_GET_SELF(now) == PyMethod_GET_SELF(before) &&
           PyMethod_GET_FUNCTION(now) == PyMethod_GET_FUNCTION(before);
  return (now == before || is_made_anew) && HasSameSlots(input, index, now, loaded);
}

bool IsCurrent(const Input& input, int index, bool has_source, const LoadedInputs& loaded) {
  PyObject* before = loaded.objects[index];
  PyObject* parent = has_source ? loaded.objects[input.source.parent] : nullptr;
  if (parent == nullptr)
    return before == nullptr || IsAsBefore(input, index, before, before, loaded);
  const PyRef now = PyRef::Steal(FetchFrom(input.source, parent, loaded));
  return IsAsBefore(input, index, now.get(), before, loaded);
}

bool IsSubclassOf(const Guard& guard, unsigned long flag) {
  return guard.kind == Guard::Kind::kOther && PyType_FastSubclass(guard.type, flag) != 0;
}

// Whether the run may keep the input for as long as it likes. Only the collector frees a class.
bool IsLasting(const Input& input) {
  return input.guard.kind == Guard::Kind::kIdentity || input.source.kind == kFunction ||
         input.source.kind == kConstant || input.source.kind == kReferent ||
         input.source.kind == kClass || IsSubclassOf(input.guard, Py_TPFLAGS_TYPE_SUBCLASS);
}

bool FollowsFromClasses(const InputPlan& plan, const Source& source) {
  return (source.kind == kInClass || source.kind == kAfterClass ||
          (source.kind == kHasTrait &&
           static_cast<Trait>(source.index) != Trait::kIsCalledPlainly)) &&
         IsSubclassOf(plan.inputs[source.parent].guard, Py_TPFLAGS_TYPE_SUBCLASS);
}

unsigned VersionOf(PyObject* type) { return AsType(type)->tp_version_tag; }

bool HasWeakReferences(PyObject* array) {
  return array != nullptr && PyArray_Check(array) &&
         (reinterpret_cast<PyArrayObject_fields*>(array)->weakreflist != nullptr ||
          HasWeakReferences(PyArray_BASE(AsArray(array))));
}

}  // namespace

bool AreInputsCurrent(const InputPlan& plan, const LoadedInputs& loaded) {
  for (int index = 0; index < std::ssize(plan.inputs); ++index) {
    const Input& input = plan.inputs[index];
    const bool has_source = MayChange(plan, input.source);
    if ((has_source || MayFail(input.guard)) && !IsCurrent(input, index, has_source, loaded))
      return false;
  }
  return true;
}

int CauseOfChange(const InputPlan& plan, int input) {
  const Source& source = plan.inputs[input].source;
  return source.parent < 0 || MayChange(plan, source) ? input : CauseOfChange(plan, source.parent);
}

Revalidation::Revalidation(const InputPlan& plan, const std::vector<bool>& in_use,
                           int last_irrelevant_read)
    : plan_(plan) {
  // Later code may also use an input in place of another that is guarded to be the same object.
  std::vector<bool> is_kept = in_use;
  std::vector<int> addresses(plan.inputs.size(), -1);
  for (int index = 0; index < std::ssize(plan.inputs); ++index) {
    const Source& source = plan.inputs[index].source;
    if (source.kind == kIsSameAs || source.kind == kAfterClass || source.kind == kIsInstanceOf)
      is_kept[source.index] = true;
    if (source.kind == kItself) addresses[source.parent] = index;
  }
  std::vector<bool> is_live(plan.inputs.size());
  std::vector<bool> may_be_replaced(plan.inputs.size());
  for (int index = 0; index < std::ssize(plan.inputs); ++index) {
    const auto& [source, guard, first_slot, last_read] = plan.inputs[index];
    // An input matters while the frames have it, or while later code may read it again.
    const bool is_read_later =
        source.parent >= 0 && is_live[source.parent] && last_read > last_irrelevant_read;
    const bool is_array = guard.kind == Guard::Kind::kArray;
    is_live[index] = is_read_later || is_kept[index] || IsLasting(plan.inputs[index]);
    if (!is_live[index] && !guard.is_scalar()) (is_array ? dead_arrays_ : dead_).push_back(index);
    // An object that has been lent may come back as another, with other parts.
    const bool is_part_of_loan =
        source.parent >= 0 && source.kind != kItself && may_be_replaced[source.parent];
    const bool has_source = is_read_later && (is_part_of_loan || MayChange(plan, source));
    if (!has_source && !(MayFail(guard) && (is_live[index] || is_array))) continue;
    Checked checked = {&plan.inputs[index], index, has_source ? source.parent : -1, MayFail(guard)};
    if (has_source && !checked.may_fail_guard && FollowsFromClasses(plan, source)) {
      if (std::ranges::count(classes_, source.parent) == 0) classes_.push_back(source.parent);
      of_classes_.push_back(checked);
      continue;
    }
    const bool is_mortal = is_array || guard.kind == Guard::Kind::kInstance ||
                           guard.kind == Guard::Kind::kAnything ||
                           (guard.kind == Guard::Kind::kOther && guard.type != &PyUnicode_Type &&
                            guard.type != &PyModule_Type && guard.type != &PyMethod_Type &&
                            (guard.type != &PyFunction_Type || source.kind != kGlobal));
    checked.is_lent = has_source && is_mortal &&
                      (IsVariable(source) ||
                       (is_part_of_loan && !MayChange(plan, source) && source.kind != kIsSameAs)) &&
                      !is_kept[index] && !IsLasting(plan.inputs[index]);
    checked.address = addresses[index];
    if (has_source && source.kind == kGlobal && !checked.is_lent && !checked.may_fail_guard &&
        !may_be_replaced[source.parent]) {
      globals_.push_back({index, source.parent, source.key.get()});
      continue;
    }
    may_be_replaced[index] = checked.is_lent;
    checked_.push_back(checked);
    if (checked.is_lent) lent_.push_back(checked);
  }
}

bool Revalidation::FindDeadArray(const LoadedInputs& loaded) const {
  return std::ranges::any_of(dead_arrays_,
                             [&](int input) { return HasWeakReferences(loaded.objects[input]); });
}

void Revalidation::Release(LoadedInputs& loaded, uintptr_t* memory) const {
  for (const int type : classes_) *memory++ = VersionOf(loaded.objects[type]);
  // An object whose source has made it, or whose parent is gone, is held by no variable.
  uintptr_t* loan = memory;
  for (const Checked& lent : lent_) {
    PyObject* object = loaded.objects[lent.index];
    const bool is_held = object != nullptr && Py_REFCNT(object) > (lent.address >= 0 ? 2 : 1) &&
                         loaded.objects[lent.parent] != nullptr;
    *loan++ = is_held ? std::bit_cast<uintptr_t>(object) : 0;
  }
  for (const Checked& lent : lent_) {
    if (*memory++ == 0) continue;
    Py_DECREF(loaded.objects.Exchange(lent.index, nullptr));
    if (lent.address >= 0) Py_DECREF(loaded.objects.Exchange(lent.address, nullptr));
  }
  for (const int input : dead_) {
    if (loaded.objects[input] != nullptr) Py_DECREF(loaded.objects.Exchange(input, nullptr));
  }
}

int Revalidation::Check(LoadedInputs& loaded, const uintptr_t* memory) const {
  for (const Global& global : globals_) {
    const auto* function = reinterpret_cast<PyFunctionObject*>(loaded.objects[global.function]);
    if (function == nullptr) continue;
    const PyObject* now = nullptr;
    if (PyDict_CheckExact(function->func_globals) && PyDict_CheckExact(function->func_builtins)) {
      now = global.caches[0].LookUp(function->func_globals, global.name);
      if (now == nullptr) now = global.caches[1].LookUp(function->func_builtins, global.name);
    }
    if (now != loaded.objects[global.index] &&
        !IsCurrent(plan_.inputs[global.index], global.index, /*has_source=*/true, loaded))
      return global.index;
  }
  bool have_classes_changed = false;
  for (const int type : classes_) {
    have_classes_changed |= *memory == 0 || *memory != VersionOf(loaded.objects[type]);
    ++memory;
  }
  for (const Checked& checked :
       std::span(of_classes_).first(have_classes_changed ? of_classes_.size() : 0)) {
    if (!IsCurrent(*checked.input, checked.index, /*has_source=*/true, loaded))
      return checked.index;
  }
  for (const Checked& checked : checked_) {
    const Input& input = *checked.input;
    const PyObject* loan = checked.is_lent ? std::bit_cast<PyObject*>(*memory++) : nullptr;
    PyObject* parent = checked.parent >= 0 ? loaded.objects[checked.parent] : nullptr;
    PyObject* now = parent != nullptr ? PeekAt(input.source, parent, loaded) : nullptr;
    if (loan == nullptr) {
      const bool is_plainly_current =
          now != nullptr && now == loaded.objects[checked.index] && !checked.may_fail_guard;
      if (!is_plainly_current && !IsCurrent(input, checked.index, checked.parent >= 0, loaded))
        return checked.index;
      continue;
    }
    // The object may have been freed, and another made at its address. That one will do if it and
    // its parts pass the same checks, since nothing else refers to the first.
    PyRef taken =
        now != nullptr ? PyRef::Borrow(now) : PyRef::Steal(FetchFrom(input.source, parent, loaded));
    now = taken.get();
    if (now != loan || !(checked.may_fail_guard ? IsAsBefore(input, checked.index, now, now, loaded)
                                                : input.guard.Holds(now)))
      return checked.index;
    if (checked.address >= 0) loaded.objects.Exchange(checked.address, Py_NewRef(now));
    loaded.objects.Exchange(checked.index, taken.release());
  }
  return -1;
}

}  // namespace stillframe
