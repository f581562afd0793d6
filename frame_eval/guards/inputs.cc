#include "frame_eval/guards/inputs.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/lifetimes.h"
#include "frame_eval/guards/plain_lookups.h"
#include "runtime/memory/buffers.h"

namespace stillframe {
namespace {

PyObject* DictEntry(PyObject* dict, int index, bool wants_key) {
  Py_ssize_t position = 0;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (int i = 0; i <= index; ++i) PyDict_Next(dict, &position, &key, &value);
  return wants_key ? key : value;
}

PyObject* Item(PyObject* sequence, Py_ssize_t index) {
  if (!PyTuple_Check(sequence) && !PyList_Check(sequence)) return nullptr;
  if (index < 0) index += Py_SIZE(sequence);
  return index >= 0 && index < Py_SIZE(sequence) ? ItemsOfSequence(sequence)[index] : nullptr;
}

PyObject* ArgumentsOfGetter(PyObject* getter) {
  const PyRef reduced = PyRef::Steal(PyObject_CallMethodNoArgs(getter, Name<"__reduce__">()));
  DropError();
  return reduced ? Py_NewRef(PyTuple_GET_ITEM(reduced.get(), 1)) : nullptr;
}

PyObject* FieldOf(PyObject* array, PyObject* name) {
  PyObject* field =
      PyDataType_HASFIELDS(PyArray_DESCR(AsArray(array))) ? PyObject_GetItem(array, name) : nullptr;
  if (field == nullptr) DropError();
  return field;
}

PyObject* OwnNames(PyObject* instance) {
  const PyRef dict = PyRef::Steal(PyObject_GenericGetDict(instance, nullptr));
  PyObject* names = dict ? PyUnicode_Join(Name<" ">(), dict.get()) : nullptr;
  if (names == nullptr) DropError();
  return names;
}

PyObject* DictItem(PyObject* dict, PyObject* key) {
  PyObject* found = LookUpPlainly(dict, key);
  if (found != nullptr || PyErr_Occurred() == nullptr) return found;
  DropError();
  return Py_NotImplemented;
}

PyObject* Answer(bool yes) { return yes ? Py_None : nullptr; }

PyObject* FetchBorrowed(const Source& source, PyObject* parent, const LoadedInputs& loaded) {
  using enum Source::Kind;
  PyObject* key = source.key.get();
  const auto other = [&] { return loaded.objects[source.index]; };
  // clang-format off
  switch (source.kind) {
    case kConstant:        return key;
    case kReferent:        return cpython::Referent(key);
    case kItself:          return parent;
    case kIsSameAs:        return Answer(parent == other());
    case kGlobal:          return cpython::GlobalOf(parent, key);
    case kCode:            return source.index == 0 && cpython::IsMonitored(CodeOf(parent)) ? nullptr : AsObject(CodeOf(parent));
    case kDefaults:        return PyFunction_GET_DEFAULTS(parent);
    case kKeywordDefaults: return PyFunction_GET_KW_DEFAULTS(parent);
    case kClosure:         return PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(parent), source.index);
    case kModuleAttribute: return cpython::NameIn(PyModule_GetDict(parent), key);
    case kCellContents:    return PyCell_GET(parent);
    case kItem:            return Item(parent, source.index);
    case kDictKey:
    case kDictValue:       return DictEntry(parent, source.index, source.kind == kDictKey);
    case kDictItem:        return DictItem(parent, key);
    case kWrapped:         return reinterpret_cast<WrapperHead*>(parent)->callable;
    case kIsUnshared:      return Answer(Py_REFCNT(parent) == 2);
    case kMethod:          return source.attribute.Method(parent);
    case kLacksAttribute:  return Answer(source.attribute.Own(parent) == nullptr);
    case kIsStored:        return Answer(source.attribute.IsStored(parent));
    case kClass:           return AsObject(Py_TYPE(parent));
    case kInClass:         return PyType_Check(parent) ? cpython::FindInType(AsType(parent), key) : nullptr;
    case kAfterClass:      return FindAfter(parent, other(), key);
    case kHasTrait:        return Answer(HasTrait(parent, static_cast<Trait>(source.index), key));
    default: {
      const PyObject* answer = InstanceTest(parent, other());
      return answer == Py_False ? Py_Ellipsis : Answer(answer == Py_True);
    }
  }
  // clang-format on
}

[[gnu::always_inline]] inline PyObject* FetchNew(const Source& source, PyObject* parent,
                                                 const LoadedInputs& loaded) {
  using enum Source::Kind;
  if (source.kind == kAttribute) return source.attribute.Load(parent).release();
  if (source.kind == kField) return FieldOf(parent, source.key.get());
  if (source.kind == kIteratorPart && PyGen_CheckExact(parent))
    return cpython::GeneratorPart(parent, source.index).release();
  if (source.kind == kOwnNames) return OwnNames(parent);
  if (source.kind == kArgumentsOfGetter) return ArgumentsOfGetter(parent);
  if (source.kind != kFixedAttribute && source.kind != kIteratorPart)
    return Py_XNewRef(FetchBorrowed(source, parent, loaded));
  PyObject* made = source.kind == kIteratorPart
                       ? cpython::IteratorPart(parent, source.index).release()
                       : PyObject_GetAttr(parent, source.key.get());
  if (made == nullptr) DropError();
  return made;
}

[[gnu::always_inline]] inline PyObject* FetchNew(const Source& source, const FrameView& frame,
                                                 const LoadedInputs& loaded) {
  if (source.kind == Source::Kind::kSlot) return Py_XNewRef(frame[source.index]);
  if (source.kind == Source::Kind::kFunction) return Py_NewRef(frame.function);
  return FetchNew(source, source.parent >= 0 ? loaded.objects[source.parent] : nullptr, loaded);
}

}  // namespace

PyObject* FetchFrom(const Source& source, PyObject* parent, const LoadedInputs& loaded) {
  return FetchNew(source, parent, loaded);
}

PyObject* PeekAt(const Source& source, PyObject* parent, const LoadedInputs& loaded) {
  using enum Source::Kind;
  if (source.kind == kCode && !cpython::IsMonitored(CodeOf(parent)))
    return AsObject(CodeOf(parent));
  if (source.kind == kAttribute) {
    PyObject** place = source.attribute.PlaceToRead(parent);
    return place != nullptr ? *place : nullptr;
  }
  const bool makes_object = source.kind >= kField && source.kind <= kOwnNames;
  return makes_object ? nullptr : FetchBorrowed(source, parent, loaded);
}

PyRef Fetch(const Source& source, const FrameView& frame, const LoadedInputs& loaded) {
  return PyRef::Steal(FetchNew(source, frame, loaded));
}

void LoadedInputs::Add(PyRef object, const Guard& guard) {
  const size_t first = slots.size();
  slots.resize(first + guard.MostSlots());
  const int64_t handle = runtime::BorrowedHandle(static_cast<int>(objects.size()));
  slots.resize(guard.Unbox(object.get(), {&handle, 1}, &slots[first]) - slots.data());
  objects.Reserve(objects.size() + 1);
  objects.Push(object.release());
}

int InputPlan::FailingInput(const FrameView& frame, LoadedInputs& loaded) const {
  loaded.objects.Clear();
  loaded.objects.Reserve(inputs.size());
  if (loaded.slots.size() != slot_count) loaded.slots.resize(slot_count);
  int64_t* slots = loaded.slots.data();
  int index = 0;
  for (const auto& [source, guard, first_slot, last_read] : inputs) {
    PyObject* object = FetchNew(source, frame, loaded);
    loaded.objects.Push(object);
    if (!guard.Holds(object)) return index;
    if (guard.is_unboxed()) {
      const int64_t handle = runtime::BorrowedHandle(index);
      slots = guard.Unbox(object, {&handle, 1}, slots);
    }
    ++index;
  }
  return -1;
}

bool InputPlan::Load(const FrameView& frame, LoadedInputs& loaded) const {
  return FailingInput(frame, loaded) < 0 && AdmitsValues(loaded);
}

bool HasTwinSentinel(std::span<PyObject* const> inputs) {
  const auto bits = [](PyObject* number) {
    return std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(number));
  };
  PyObject* last = inputs.back();
  if (std::isfinite(PyFloat_AS_DOUBLE(last))) return false;
  return last != *std::ranges::find_if(inputs, [&](PyObject* input) {
           return input != nullptr && PyFloat_CheckExact(input) && bits(input) == bits(last);
         });
}

bool NeedsBox(std::span<PyObject* const> inputs) {
  return IsNanObject(inputs.back()) ||
         (PyFloat_CheckExact(inputs.back()) && HasTwinSentinel(inputs));
}

bool InputPlan::AdmitsValues(const LoadedInputs& loaded) const {
  for (const int input : floats_without_box) {
    if (NeedsBox(loaded.objects.all().first(input + 1))) return false;
  }
  const auto storage = [&](const Holder& holder) {
    return StorageOf(holder.kind, loaded.objects[holder.input]);
  };
  for (const auto& [pair, same] : aliases) {
    if ((storage(pair.first) == storage(pair.second)) != same) return false;
  }
  return std::ranges::all_of(constant_slots, [&](const auto& constant) {
    return loaded.slots[constant.first] == constant.second;
  });
}

bool IsLateReleaseNoticeable(std::span<const Reference> references, const FrameView& frame,
                             const LoadedInputs& loaded,
                             absl::FunctionRef<int64_t(PyObject*)> other_references) {
  // Limits on how many references are searched and how many bytes may be freed late. Beyond either,
  // the region should leave.
  struct TrialLimits {
    int64_t visits;
    int64_t bytes;
  };
  constexpr TrialLimits kOutsideLoop = {128, int64_t{16} << 20};
  constexpr TrialLimits kInLoop = {250'000, int64_t{64} << 20};

  const auto object_of = [&](const Reference& reference) {
    return reference.slot >= 0 ? frame[reference.slot] : loaded.objects[reference.input];
  };
  const auto is_harmless = [&](const Reference& reference) {
    PyObject* object = object_of(reference);
    return object == nullptr || IsNegligible(object) || IsSmallAndInert(object);
  };
  const auto rest = std::ranges::find_if_not(references, is_harmless);
  if (rest == references.end()) return false;

  const auto borrowed = [&](PyObject* object) {
    return other_references(object) + loaded.objects.Count(object);
  };
  TrialRelease trial;
  bool is_too_large = false;
  for (const Reference& reference : std::span(rest, references.end())) {
    const int64_t bytes_before = trial.freed_bytes();
    trial.ignores_generators = reference.has_inlined_generators;
    const TrialLimits limits = reference.is_in_loop ? kInLoop : kOutsideLoop;
    trial.Release(object_of(reference), borrowed, limits.visits);
    is_too_large |= trial.freed_bytes() > std::max(bytes_before, limits.bytes);
  }
  loaded.cost_of_guards += trial.cost();
  return is_too_large || trial.may_run_code();
}

bool InputPlan::AdmitsLifetimes(const FrameView& frame, const LoadedInputs& loaded) const {
  if (references.empty()) return true;
  const auto is_noticeable = [&](size_t count) {
    return IsLateReleaseNoticeable(std::span(references).first(count), frame, loaded,
                                   [](PyObject*) { return 0; });
  };
  return !is_noticeable(released_count) &&
         (references.size() == released_count || is_noticeable(references.size()));
}

bool InputPlan::IsObsolete() const {
  return std::ranges::any_of(inputs, [](const Input& input) {
    if (input.source.kind == Source::Kind::kReferent) {
      return cpython::Referent(input.source.key.get()) == nullptr;
    }
    return input.guard.kind == Guard::Kind::kWeakIdentity &&
           cpython::Referent(input.guard.object.get()) == nullptr;
  });
}

}  // namespace stillframe
