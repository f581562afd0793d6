#include "frame_eval/objects/operations/object_runtime.h"

#include <algorithm>
#include <bit>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/plain_lookups.h"
#include "frame_eval/objects/operations/borrowed_results.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/support/numpy.h"
#include "runtime/platform/reserve.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

using Kind = Operation::Kind;

int64_t forced_deopt_countdown = 0;
bool is_forcing = false;

const DeoptValue& DeoptValueOf(const Operation& operation, int index) {
  return operation.operands.deopt_values[operation.operands.values[index]];
}

// Whether the value can be made a real object without running Python's garbage collector.
bool BoxesWithoutGc(const DeoptValue& deopt_value, const int64_t* slots) {
  return deopt_value.form == Form::kObject
             ? !heap::IsUnboxed(std::bit_cast<PyObject*>(slots[deopt_value.index]))
             : IsCheapToBox(deopt_value.form) || deopt_value.form == Form::kNumpyScalar;
}

// `list`, `int` and the like make their values without the user's code.
bool HasPlainFactory(PyObject* default_dict) {
  const PyRef factory = PyRef::Steal(PyObject_GetAttr(default_dict, Name<"default_factory">()));
  return factory && PyType_Check(factory.get()) &&
         (IsPlainContainer(AsType(factory.get())) || factory.get() == AsObject(&PyLong_Type) ||
          factory.get() == AsObject(&PyFloat_Type));
}

}  // namespace

int64_t BytesHeldBy(PyObject* array) {
  PyObject* base = PyArray_BASE(AsArray(array));
  return PyArray_NBYTES(AsArray(base != nullptr && PyArray_Check(base) ? base : array));
}

int64_t ForceDeopt(int64_t count) {
  is_forcing = count > 0;
  return std::exchange(forced_deopt_countdown, count);
}

bool IsForcingDeopts() { return is_forcing; }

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
  const DeoptValue& deopt_value = DeoptValueOf(operation, index);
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
  // A number that a library or an `array.array` has just made has no identity to lose.
  const bool is_new = Py_REFCNT(result) == 1 &&
                      (operation.kind == Kind::kLibraryCall || operation.subject.typecode != 0);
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
  const DeoptValue& deopt_value = DeoptValueOf(operation, index);
  // A float with no other reference can be updated in place without anybody noticing.
  if (deopt_value.form == Form::kPythonScalar && deopt_value.dtype == DType::kFloat64 &&
      PyFloat_CheckExact(place) && Py_REFCNT(place) == 1 && !MayHaveOriginal(deopt_value, slots)) {
    reinterpret_cast<PyFloatObject*>(place)->ob_fval =
        std::bit_cast<double>(slots[deopt_value.index]);
    return 0;
  }
  PyRef made;
  PyObject* value = Operand(operation, index, slots, made);
  if (value == nullptr || (value != place && !MayRelease(place))) return Fail();
  Discard(PyRef::Steal(std::exchange(place, Py_NewRef(value))));
  return 0;
}

int64_t ObjectRuntime::OnElement(const Operation& operation, PyObject* sequence, int64_t* slots) {
  const int64_t given = slots[operation.places[1].index];
  const int64_t index = given < 0 ? given + Py_SIZE(sequence) : given;
  if (index < 0 || index >= Py_SIZE(sequence)) return kFailed;
  PyObject*& place = PySequence_Fast_ITEMS(sequence)[index];
  if (operation.kind == Kind::kGetElement) return Deliver(operation, place, slots);
  if (!plan_.hoisted_lists.empty() && !Permits(sequence, true)) return kFailed;
  if (BoxesWithoutGc(DeoptValueOf(operation, 2), slots))
    return Overwrite(operation, 2, slots, place);
  // Making the value can run the collector, and so change the list.
  PyRef made;
  PyObject* value = Operand(operation, 2, slots, made);
  if (value == nullptr || index >= Py_SIZE(sequence) ||
      !MayRelease(PySequence_Fast_ITEMS(sequence)[index]))
    return Fail();
  Discard(PyRef::Steal(std::exchange(PySequence_Fast_ITEMS(sequence)[index], Py_NewRef(value))));
  return 0;
}

int64_t ObjectRuntime::OnPackedElement(const Operation& operation, PyObject* sequence,
                                       int64_t* slots) {
  const int64_t index = slots[operation.places[1].index];
  // A `bytearray` would add its length to a negative index a second time.
  if (index < -Py_SIZE(sequence)) return Fail();
  if (operation.kind == Kind::kGetElement)
    return Deliver(operation, PyRef::Steal(PySequence_GetItem(sequence, index)).get(), slots);
  PyRef made;
  PyObject* value = Operand(operation, 2, slots, made);
  return value == nullptr || PySequence_SetItem(sequence, index, value) < 0 ? Fail() : 0;
}

int64_t ObjectRuntime::OnEntry(const Operation& operation, PyObject* dict, int64_t* slots) {
  const bool has_default = Py_IS_TYPE(dict, DefaultDictType());
  const bool sets = operation.kind == Kind::kSetEntry;
  const auto permits = [this](PyObject* container, bool changes) {
    return Permits(container, changes);
  };
  std::array<PyRef, 2> made;
  PyObject* key = Operand(operation, 1, slots, made[0]);
  if (key == nullptr || !MeetsNeed(Need::kKey, key, permits) || !Permits(dict, sets)) return Fail();
  PyObject* value = sets ? Operand(operation, 2, slots, made[1]) : nullptr;
  if (sets && value == nullptr) return Fail();
  PyObject* old = LookUpPlainly(dict, key);
  if (old == nullptr && PyErr_Occurred() != nullptr) return Fail();
  if (sets && value != old && !MayRelease(old)) return kFailed;
  PyRef found = PyRef::Borrow(old);
  if (sets) {
    if (PyDict_SetItem(dict, key, value) < 0) return Fail();
    Discard(std::move(found));
    if (operation.inline_cache >= 0)
      FillCache(operation, kPermittedDict, std::array{std::bit_cast<int64_t>(dict)},
                /*outlasts_run=*/false);
    return 0;
  }
  if (!found && has_default && HasPlainFactory(dict))
    found = PyRef::Steal(PyObject_GetItem(dict, key));
  return Deliver(operation, found.get(), slots);
}

int64_t ObjectRuntime::GetVariable(const Operation& operation, PyObject* owner, int64_t* slots) {
  PyObject* name = operation.object.get();
  if (operation.holder == Holder::Kind::kCell) return Deliver(operation, PyCell_GET(owner), slots);
  if (operation.holder == Holder::Kind::kGlobals || PyModule_Check(owner))
    NoteGlobal(operation.holder == Holder::Kind::kGlobals ? cpython::GlobalOf(owner, name)
                                                          : operation.attribute.Own(owner));
  if (operation.holder == Holder::Kind::kGlobals) {
    NoteGlobalPlace(operation, owner);
    return Deliver(operation, cpython::GlobalOf(owner, name), slots);
  }
  if (PyObject** place = operation.attribute.PlaceToRead(owner)) {
    NoteRealAttribute(operation, owner, place);
    return Deliver(operation, *place, slots);
  }
  PyObject* dict = cpython::ExistingDictOf(owner);
  if (dict != nullptr && !Permits(dict, false, name)) return kFailed;
  NoteAttributeInDict(operation, owner);
  return Deliver(operation, operation.attribute.Load(owner).get(), slots);
}

int64_t ObjectRuntime::SetInClass(const Operation& operation, PyObject* type,
                                  const int64_t* slots) {
  PyObject* name = operation.object.get();
  PyRef made;
  PyObject* value = Operand(operation, 1, slots, made);
  if (value == nullptr || Py_TYPE(value)->tp_descr_get != nullptr ||
      Py_TYPE(value)->tp_descr_set != nullptr || !IsReplaceableInClass(type, name))
    return Fail();
  if (!MayRelease(cpython::FindInType(AsType(type), name))) return kFailed;
  PyRef before = PyRef::Borrow(cpython::FindInType(AsType(type), name));
  if (PyObject_SetAttr(type, name, value) < 0) return Fail();
  Discard(std::move(before));
  return 0;
}

int64_t ObjectRuntime::SetVariable(const Operation& operation, PyObject* owner,
                                   const int64_t* slots) {
  PyObject* name = operation.object.get();
  if (PyType_Check(owner)) return SetInClass(operation, owner, slots);
  if (operation.holder == Holder::Kind::kAttributes) {
    PyObject** place = operation.attribute.Place(owner);
    if (place != nullptr) NoteRealAttribute(operation, owner, place);
    if (place != nullptr && BoxesWithoutGc(DeoptValueOf(operation, 1), slots))
      return Overwrite(operation, 1, slots, *place);
    if (!operation.attribute.IsStored(owner)) return kFailed;
    NoteAttributeInDict(operation, owner);
  }
  auto* storage = static_cast<PyObject*>(const_cast<void*>(StorageOf(operation.holder, owner)));
  if (storage != owner && !Permits(storage, true, name)) return kFailed;
  if (operation.holder == Holder::Kind::kGlobals) NoteGlobalPlace(operation, owner);
  PyRef made;
  PyRef before;
  PyObject* value = Operand(operation, 1, slots, made);
  PyObject* old = operation.holder == Holder::Kind::kCell      ? PyCell_GET(owner)
                  : operation.holder == Holder::Kind::kGlobals ? LookUp(storage, name)
                                                               : operation.attribute.Own(owner);
  if (operation.holder == Holder::Kind::kGlobals || PyModule_Check(owner)) NoteGlobal(old);
  if (value == nullptr || (value != old && !MayRelease(old)) ||
      !StoreIn(operation.holder, owner, operation.attribute, value, before))
    return Fail();
  Discard(std::move(before));
  return 0;
}

int64_t ObjectRuntime::Hide(const Operation& operation, PyObject* list, int64_t* slots) {
  const PyRef items = NewList({});
  if (!items || !Permits(list, true)) return Fail();
  SwapItems(list, items.get());
  hidden_.emplace_back(list, items.get());
  return Deliver(operation, items.get(), slots);
}

int64_t ObjectRuntime::Reveal() {
  SwapItems(hidden_.back().first, hidden_.back().second);
  hidden_.pop_back();
  return 0;
}

// An exception is kept for the exit, since the iterator might not raise it a second time.
int64_t ObjectRuntime::Next(const Operation& operation, PyObject* iterator, int64_t* slots) {
  const bool reads_values =
      Py_IS_TYPE(iterator, &PyDictIterItem_Type) || Py_IS_TYPE(iterator, &PyDictIterValue_Type);
  PyObject* dict = reads_values ? cpython::FirstFieldOf(iterator) : nullptr;
  if (dict != nullptr && !Permits(dict, false)) return kFailed;
  const PyRef item = PyRef::Steal(PyIter_Next(iterator));
  if (item) return Deliver(operation, item.get(), slots);
  slots[0] = 0;
  if (PyErr_Occurred() == nullptr) return 0;
  exception = TakeException();
  return kFailed;
}

// Returns null if the call is declined or raises.
PyRef ObjectRuntime::CallPlainly(const Operation& operation, std::span<PyObject* const> arguments) {
  std::optional<RefusedCalls> refused;
  PyObject* table = arguments.empty() ? Py_None : arguments[0];
  if (Py_IS_TYPE(table, &PyDictKeys_Type)) table = cpython::FirstFieldOf(table);
  if (PyDict_Check(table) ? !cpython::HasOnlyStringKeys(table) : PyAnySet_Check(table))
    refused.emplace();
  absl::InlinedVector<PyRef, 2> removed;
  if (operation.removal != Removal::kNothing) {
    const absl::InlinedVector<PyObject*, 2> objects = FindRemoved(operation.removal, arguments);
    if (!objects.empty() && !MayReleaseAll(objects)) return {};
    for (PyObject* object : objects) removed.push_back(PyRef::Borrow(object));
  }
  PyObject* keywords = operation.keywords.get();
  PyRef result = PyRef::Steal(PyObject_Vectorcall(
      operation.object.get(), arguments.data(),
      arguments.size() - (keywords != nullptr ? Py_SIZE(keywords) : 0), keywords));
  for (PyRef& object : removed) Discard(std::move(object));
  if (operation.removal != Removal::kResult || !result || MayRelease(result.get())) return result;
  PySet_Add(arguments[0], result.get());
  return {};
}

int64_t ObjectRuntime::Call(const Operation& operation, int64_t* slots) {
  const auto permits = [this](PyObject* container, bool changes) {
    return Permits(container, changes);
  };
  const size_t count = operation.operands.values.size();
  absl::InlinedVector<PyRef, 4> made(count);
  absl::InlinedVector<PyObject*, 4> arguments(count);
  for (size_t i = 0; i < count; ++i) {
    arguments[i] = Operand(operation, static_cast<int>(i), slots, made[i]);
    if (arguments[i] == nullptr) return Fail();
  }
  if (operation.searches_items) {
    const std::optional<bool> is_found = ContainsPlainly(arguments[0], arguments[1], permits);
    return is_found.has_value() ? Deliver(operation, *is_found ? Py_True : Py_False, slots)
                                : Fail();
  }
  for (size_t i = 0; i < count; ++i) {
    if (!MeetsNeed(operation.needs[i], arguments[i], permits, std::span(arguments).subspan(i + 1)))
      return Fail();
  }
  const PyRef result = CallPlainly(operation, arguments);
  if (Deliver(operation, result.get(), slots) == kFailed) return kFailed;

  if (Py_REFCNT(result.get()) <= 2) CountKeptBytes(result.get());
  return 0;
}

int64_t ObjectRuntime::Execute(const Operation& operation, int64_t* slots) {
  if (operation.kind == Kind::kIsTrueInstance) {
    slots[0] = AreInstancesTrue(Py_TYPE(std::bit_cast<PyObject*>(slots[0]))) ? 1 : 0;
    return 0;
  }
  if (operation.kind == Kind::kDrop) return Drop(operation, slots);
  if (heap_ == nullptr) return OnReal(operation, slots);
  if (heap_->state().next_reference == heap_->state().end_of_references)
    heap_->FlushBorrowedReferences();
  std::optional<cpython::CollectorPause> pause;
  if (heap_plan_->borrows && LeavesObjectsAlive(operation)) pause.emplace();
  try {
    // Boxing the result must not fail once the operation has had its effect.
    heap_->ReserveBox();
    const std::optional<int64_t> work = OnUnboxed(operation, slots);
    if (!work.has_value() && operation.has_new_number)
      heap_->AddSpareNumbers(
          DeoptValueOf(operation, static_cast<int>(operation.operands.values.size()) - 1).dtype);
    if (!work.has_value()) return OnReal(operation, slots);
    const int64_t bytes = heap_->TakeGrowth();
    if (operation.kind != Kind::kAppend) kept_bytes_ += bytes;
    return *work;
  } catch (const heap::TooLargeToEscape&) {
    return kFailed;
  }
}

int64_t ObjectRuntime::OnReal(const Operation& operation, int64_t* slots) {
  ++real_operations_;
  if (operation.kind == Kind::kCall) return Call(operation, slots);
  if (operation.kind == Kind::kAppendString) return AppendString(operation, slots);
  if (operation.kind == Kind::kRequireData) return RequireData(operation, slots);
  if (operation.kind == Kind::kReveal) return Reveal();
  if (operation.kind == Kind::kForcedDeopt)
    return std::exchange(forced_deopt_countdown,
                         std::max<int64_t>(forced_deopt_countdown - 1, 0)) == 1
               ? kFailed
               : 0;
  PyRef made;
  PyObject* first = Operand(operation, 0, slots, made);
  if (first == nullptr) return Fail();
  switch (operation.kind) {
    case Kind::kTest:
      slots[0] = IsExpected(operation, first) ? 1 : 0;
      return 0;
    case Kind::kAreSame: {
      PyRef made_second;
      const PyObject* second = Operand(operation, 1, slots, made_second);
      slots[0] = first == second ? 1 : 0;
      return second != nullptr ? 0 : Fail();
    }
    case Kind::kLength:
      if (PyList_Check(first) || PyTuple_Check(first)) {
        slots[0] = Py_SIZE(first);
        return 0;
      }
      if (PyDict_Check(first) && !Permits(first, false)) return kFailed;
      slots[0] = PyDict_Check(first) ? PyDict_GET_SIZE(first) : PyObject_Length(first);
      return slots[0] < 0 ? Fail() : 0;
    case Kind::kGetElement:
    case Kind::kSetElement:
      return PyList_Check(first) || PyTuple_Check(first) ? OnElement(operation, first, slots)
                                                         : OnPackedElement(operation, first, slots);
    case Kind::kAppend: {
      if (!plan_.hoisted_lists.empty() && !Permits(first, true)) return kFailed;
      PyRef made_item;
      PyObject* item = Operand(operation, 1, slots, made_item);
      return item == nullptr || PyList_Append(first, item) < 0 ? Fail() : 0;
    }
    case Kind::kGetEntry:
    case Kind::kSetEntry:
      return OnEntry(operation, first, slots);
    case Kind::kGetVariable:
      return GetVariable(operation, first, slots);
    case Kind::kSetVariable:
      return SetVariable(operation, first, slots);
    case Kind::kLacksAttribute:
      if (operation.attribute.Own(first) != nullptr) return kFailed;
      NoteRealAttribute(operation, first, nullptr);
      NoteAttributeInDict(operation, first);
      return 0;
    case Kind::kGetSubstring:
      return GetSubstring(operation, first, slots);
    case Kind::kHide:
      return Hide(operation, first, slots);
    case Kind::kBeginHandler:
    case Kind::kEndHandler:
    case Kind::kMatchException:
      return OnException(operation, first, slots);
    case Kind::kNext:
      return Next(operation, first, slots);
    default:
      return Deliver(operation, first, slots);
  }
}

}  // namespace stillframe::objects
