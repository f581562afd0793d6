#include "frame_eval/objects/operations/object_runtime.h"

#include <algorithm>
#include <bit>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/definition.h"
#include "frame_eval/objects/operations/number_word.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/support/numpy.h"
#include "runtime/platform/reserve.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
int64_t BytesHeldBy(PyObject* array) {
  PyObject* base = PyArray_BASE(AsArray(array));
  return PyArray_NBYTES(AsArray(base != nullptr && PyArray_Check(base) ? base : array));
}

bool BoxesWithoutGc(const DeoptValue& deopt_value, const int64_t* slots) {
  return deopt_value.form == Form::kObject
             ? !heap::IsUnboxed(std::bit_cast<PyObject*>(slots[deopt_value.index]))
             : IsCheapToBox(deopt_value.form) || deopt_value.form == Form::kNumpyScalar;
}

bool ObjectRuntime::KeepsTooMuch(bool keeps_work) const {
  if (keeps_work && heap_ != nullptr) return false;
  return keeps_work
             ? kept_.size() > tuning::kMostKeptObjects || kept_bytes_ > tuning::kMostKeptBytes
             : kept_.size() > 1024 * tuning::kMostKeptObjects ||
                   kept_bytes_ > 64 * tuning::kMostKeptBytes;
}

// The Python error can be dropped, since the instruction is repeated on real objects and raises it
// again. Only an interruption has to be kept.
int64_t ObjectRuntime::Fail() {
  if (PyErr_ExceptionMatches(PyExc_MemoryError) != 0) runtime::ReleaseReserve();
  if (PyRef interruption = TakeInterruption()) exception = std::move(interruption);
  return kFailed;
}

PyObject* ObjectRuntime::Operand(const Operation& operation, int index, const int64_t* slots,
                                 PyRef& made) {
  if (index < std::ssize(operation.places)) {
    const auto [form, place] = operation.places[index];
    if (form == Form::kObject) return Real(std::bit_cast<PyObject*>(slots[place]));
    if (form == Form::kInput) return inputs_.objects[place];
  }
  return MakeOperand(operation, index, slots, made);
}

PyObject* ObjectRuntime::MakeOperand(const Operation& operation, int index, const int64_t* slots,
                                     PyRef& made) {
  const DeoptValue& deopt_value = operation.operand(index);
  if (deopt_value.form == Form::kObject)
    return Real(std::bit_cast<PyObject*>(slots[deopt_value.index]));
  if (deopt_value.form == Form::kInput) return inputs_.objects[deopt_value.index];
  if (deopt_value.form == Form::kConstant) return deopt_value.object.get();
  if (deopt_value.form == Form::kPythonScalar && !MayHaveOriginal(deopt_value, slots)) {
    made = PyRef::Steal(MakePythonScalar(deopt_value.dtype, slots[deopt_value.index]));
    return made.get();
  }
  made = MakeObject(operation, operation.operands.values[index], slots);
  return made.get();
}

PyRef ObjectRuntime::MakeObject(const Operation& operation, int number, const int64_t* slots) {
  const size_t kept_before = kept_.size();
  PyRef made = PyRef::Borrow(
      Materializer(operation.operands, inputs_, slots, kept_, heap_.get()).Get(number));
  // An array that has just adopted a buffer needs to be kept only while the buffer is in use.
  for (size_t i = kept_before; i < kept_.size(); ++i) {
    if (!kept_[i] || !PyArray_CheckExact(kept_[i].get())) continue;
    if (made && !PyArray_CheckExact(made.get())) kept_bytes_ += BytesHeldBy(kept_[i].get());
    KeepArray(std::move(kept_[i]));
  }
  kept_.erase(std::remove_if(kept_.begin() + static_cast<ptrdiff_t>(kept_before), kept_.end(),
                             std::logical_not()),
              kept_.end());
  if (made) CountKeptBytes(made.get());
  return made;
}

void ObjectRuntime::CountKeptBytes(PyObject* fresh) {
  int64_t bytes = 0;
  if (PyArray_CheckExact(fresh)) {
    bytes = BytesHeldBy(fresh);
  } else if (PyDict_CheckExact(fresh) || PyAnySet_CheckExact(fresh)) {
    bytes = PyObject_Length(fresh) * int64_t{sizeof(PyObject*)};
  } else {
    bytes = BytesOf(fresh);
  }
  // Only the last few items are sampled. Neighbours are often views of one array, which counts
  // once.
  if (PyTuple_Check(fresh) || PyList_CheckExact(fresh)) {
    const PyObject* last_base = nullptr;
    for (PyObject* item :
         ItemsOfSequence(fresh).last(std::min(Py_SIZE(fresh), tuning::kLongestRecord))) {
      if (!PyArray_CheckExact(item)) continue;
      const PyObject* base = PyArray_BASE(AsArray(item));
      if (std::exchange(last_base, base) != base || base == nullptr) bytes += BytesHeldBy(item);
    }
  }
  kept_bytes_ += bytes;
}

bool ObjectRuntime::IsExpected(const Operation& operation, PyObject* result) const {
  if (operation.same_as >= 0) return result == inputs_.objects[operation.same_as];
  if (operation.instance_of >= 0 &&
      AsObject(Py_TYPE(result)) != inputs_.objects[operation.instance_of]) {
    return false;
  }
  const Guard& expected = operation.expected;
  return expected.Holds(result) ||
         (expected.kind == Guard::Kind::kArray && PyArray_CheckExact(result) &&
          expected.array.Admits(AsArray(result)));
}

int64_t ObjectRuntime::Deliver(const Operation& operation, PyObject* result, int64_t* slots) {
  const Guard& expected = operation.expected;
  if (result == nullptr) return Fail();
  if (expected.kind == Guard::Kind::kFloat && PyFloat_CheckExact(result) &&
      !std::isnan(PyFloat_AS_DOUBLE(result))) {
    slots[0] = std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(result));
    if (std::isinf(PyFloat_AS_DOUBLE(result))) KeepInfinity(result);
    return 0;
  }
  if (operation.gives_number_word && PyLong_CheckExact(result)) {
    int overflow = 0;
    const int64_t integer = PyLong_AsLongLongAndOverflow(result, &overflow);
    if (overflow == 0 && number_word::HasWord(integer)) {
      slots[0] = integer + number_word::kZero;
      return 0;
    }
  }
  // A number that a library or an `array.array` has just made has no identity to lose.
  const bool is_new =
      Py_REFCNT(result) == 1 && !operation.gives_number_word &&
      (operation.kind == Operation::Kind::kLibraryCall || operation.subject.typecode != 0);
  if (!IsExpected(operation, result) || (operation.refuses_nan && !is_new && IsNanObject(result))) {
    unexpected = PyRef::Borrow(result);
    return kFailed;
  }
  if (expected.kind == Guard::Kind::kArray) {
    KeepArray(PyRef::Borrow(result));
    expected.Unbox(result, std::array<int64_t, 2>{std::bit_cast<int64_t>(buffers.Wrap(result)), 1},
                   slots);
  } else if (expected.kind == Guard::Kind::kInstance || expected.kind == Guard::Kind::kOther ||
             expected.kind == Guard::Kind::kHandle) {
    kept_.push_back(PyRef::Borrow(result));
    slots[0] = std::bit_cast<int64_t>(result);
  } else {
    expected.Unbox(result, {}, slots);
  }
  return 0;
}

bool ObjectRuntime::Permits(PyObject* container, bool changes, PyObject* name) {
  const auto input = [this](int index) { return inputs_.objects[index]; };
  if (!PyDict_Check(container)) {
    met_hoisted_container = std::ranges::count(plan_.hoisted_lists, container, input) != 0;
    return !met_hoisted_container;
  }
  const auto storage_of = [&](const HeapAccess& access) -> const void* {
    PyObject* holder = input(access.holder.input);
    if (holder == nullptr) return nullptr;
    // The attributes of an instance of a subclass of `dict` are not among its entries.
    return access.holder.kind == Holder::Kind::kAttributes ? cpython::ExistingDictOf(holder)
                                                           : StorageOf(access.holder.kind, holder);
  };
  if (namespaces_.empty()) {
    namespaces_.push_back(cpython::BuiltinsOf(input(0)));
    for (const HeapAccess& access : plan_.accesses) {
      const void* storage = storage_of(access);
      if (std::ranges::count(namespaces_, storage) == 0) namespaces_.push_back(storage);
    }
  }
  if (std::ranges::count(namespaces_, container) == 0) return true;
  if (changes && container == namespaces_[0]) return false;
  return std::ranges::none_of(plan_.accesses, [&](const HeapAccess& access) {
    const bool clashes = (changes || access.assigns) && storage_of(access) == container &&
                         (name == nullptr || access.name == nullptr || name == access.name);
    met_hoisted_container = clashes && access.holder.kind == Holder::Kind::kEntries;
    return clashes;
  });
}

// Keeps the object, so that it is found when compiled code boxes its bits; see `MayBeSentinel`.
void ObjectRuntime::KeepInfinity(PyObject* number) {
  if (kept_.empty() || kept_.back().get() != number) kept_.push_back(PyRef::Borrow(number));
  if (heap_ != nullptr) heap_->state().has_seen_infinity = 1;
}

// Whether a float may have entered the region as an object, and so has to leave as that object.
bool ObjectRuntime::MayHaveOriginal(const DeoptValue& deopt_value, const int64_t* slots) const {
  return MayBeSentinel(deopt_value, slots) ||
         (HasBox(deopt_value) && !std::isfinite(std::bit_cast<double>(slots[deopt_value.index]))) ||
         (deopt_value.may_be_loaded && deopt_value.dtype == DType::kFloat64 &&
          std::ranges::count(inputs_.slots, slots[deopt_value.index]) != 0);
}

int64_t ObjectRuntime::Overwrite(const Operation& operation, int index, const int64_t* slots,
                                 PyObject*& place) {
  const DeoptValue& deopt_value = operation.operand(index);
  // A float with no other reference can be updated in place without anybody noticing.
  if (deopt_value.form == Form::kPythonScalar && deopt_value.dtype == DType::kFloat64 &&
      PyFloat_CheckExact(place) && Py_REFCNT(place) == 1 && !MayHaveOriginal(deopt_value, slots)) {
    reinterpret_cast<PyFloatObject*>(place)->ob_fval =
        std::bit_cast<double>(slots[deopt_value.index]);
    return 0;
  }
  PyRef made;
  PyObject* value = Operand(operation, index, slots, made);
  return value != nullptr ? Overwrite(place, value) : Fail();
}

int64_t ObjectRuntime::Overwrite(PyObject*& place, PyObject* value) {
  if (value != place && !MayRelease(place)) return Fail();
  Discard(PyRef::Steal(std::exchange(place, Py_NewRef(value))));
  return 0;
}

bool ObjectRuntime::Meets(Need need, PyObject* object, std::span<PyObject* const> rest) {
  return MeetsNeed(
      need, object,
      [this](PyObject* container, bool changes) { return Permits(container, changes); }, rest);
}

int64_t ObjectRuntime::Execute(const Operation& operation, int64_t* slots) {
  const Definition& definition = DefinitionOf(operation.kind);
  try {
    if (!definition.needs_subject) return definition.on_real(*this, operation, nullptr, slots);
    std::optional<cpython::CollectorPause> pause;
    if (heap_ != nullptr) {
      if (heap_->state().next_reference == heap_->state().end_of_references)
        heap_->FlushBorrowedReferences();
      if (heap_plan_->borrows && LeavesObjectsAlive(operation)) pause.emplace();
      if (const std::optional<int64_t> work = TryOnUnboxed(definition, operation, slots))
        return *work;
    }
    ++real_operations_;
    if (operation.operands.values.empty())
      return definition.on_real(*this, operation, nullptr, slots);
    PyRef made;
    PyObject* subject = Operand(operation, 0, slots, made);
    return subject != nullptr ? definition.on_real(*this, operation, subject, slots) : Fail();
  } catch (const heap::TooLargeToEscape&) {
    return kFailed;
  }
}

std::optional<int64_t> ObjectRuntime::TryOnUnboxed(const Definition& definition,
                                                   const Operation& operation, int64_t* slots) {
  // Boxing the result must not fail once the operation has had its effect.
  heap_->ReserveBox();
  std::optional<int64_t> work;
  if (definition.on_unboxed != nullptr && !operation.stores_iterator) {
    const auto [form, place] = operation.places[0];
    heap::UnboxedObject* subject =
        form == Form::kObject ? heap::TaggedValue{slots[place], heap::Tag::kObject}.unboxed()
                              : nullptr;
    if (subject != nullptr && subject->kind == heap::Kind::kEscaped) subject = nullptr;
    work = definition.on_unboxed(*this, operation, subject, slots);
  }
  if (work.has_value()) {
    kept_bytes_ += heap_->TakeGrowth();
  } else if (operation.has_new_number) {
    heap_->AddSpareNumbers(operation.last_operand().dtype);
  }
  return work;
}

}  // namespace stillframe::objects
