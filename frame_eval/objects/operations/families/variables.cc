// Defines the operations on attributes, globals and cells, and fills their inline caches.
#include <algorithm>
#include <bit>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/families/families.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

using heap::TaggedValue;
using heap::UnboxedObject;

// A null `place` records that the owner lacks the attribute.
void NoteRealAttribute(ObjectRuntime& run, const Operation& operation, PyObject* owner,
                       PyObject** place) {
  PyTypeObject* type = Py_TYPE(owner);
  if (operation.inline_cache < 0 || type->tp_version_tag == 0) return;
  PyObject** values = cpython::InlineValuesOf(owner);
  const bool is_outside = operation.subject.has_no_dict;
  int64_t offset = 0;
  int64_t name_count = 0;
  if (place != nullptr) {
    const PyObject* in_class = cpython::FindInType(type, operation.object.get());
    if (is_outside != (in_class != nullptr && in_class->ob_type->tp_descr_set != nullptr) ||
        (PyTuple_Check(owner) != 0) != (operation.subject.type == &PyTuple_Type))
      return;
    offset = std::bit_cast<int64_t>(place) -
             (is_outside ? std::bit_cast<int64_t>(owner) : std::bit_cast<int64_t>(values));
  } else if (is_outside) {
    if (type->tp_dictoffset != 0 || PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT) != 0) return;
  } else {
    if (values == nullptr || cpython::InlineIndexOf(type, operation.object.get()) >= 0) return;
    offset = std::bit_cast<int64_t>(&cpython::InlineNameCount(type));
    name_count = cpython::InlineNameCount(type);
  }
  run.FillCache(
      operation, kVersion,
      std::array<int64_t, 3>{static_cast<int32_t>(type->tp_version_tag), offset, name_count},
      /*outlasts_run=*/true);
}

void NoteAttributeInDict(ObjectRuntime& run, const Operation& operation, PyObject* owner) {
  PyTypeObject* type = Py_TYPE(owner);
  PyObject* dict = cpython::ExistingDictOf(owner);
  if (operation.inline_cache < 0 || !operation.subject.may_have_dict || dict == nullptr ||
      PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT) == 0 ||
      PyDict_GET_SIZE(dict) > tuning::kMostAttributesToLocate ||
      !operation.attribute.IsInInstance(owner))
    return;
  const auto version = static_cast<int32_t>(type->tp_version_tag);
  const int64_t* cache = run.heap().words() + operation.inline_cache;
  // Searching takes long, so the first instance of the class decides the location.
  if (version == 0 || cache[kVersionWithDict] == version) return;
  if (operation.kind != Operation::Kind::kLacksAttribute) {
    const auto location = cpython::LocateName(dict, operation.object.get());
    if (!location.has_value()) return;
    run.FillCache(operation, kLocation, *location, /*outlasts_run=*/true);
  }
  run.FillCache(operation, kVersionWithDict, std::array<int64_t, 1>{version},
                /*outlasts_run=*/true);
}

// Searching the globals takes long, so it is done once in a run, and only for an operation that
// keeps coming here. A later run has to ask again whether it `Permits` the access.
void NoteGlobalPlace(ObjectRuntime& run, const Operation& operation, PyObject* function) {
  if (operation.inline_cache < 0) return;
  int64_t& visits = run.heap().words()[operation.inline_cache + kVisits];
  if (++visits != kEmptyCacheWord + tuning::kVisitsBeforeLocatingGlobal) return;
  if (const auto location =
          cpython::LocateName(PyFunction_GET_GLOBALS(function), operation.object.get()))
    run.FillCache(operation, kLocation, *location, /*outlasts_run=*/false);
}

int64_t GetRealVariable(ObjectRuntime& run, const Operation& operation, PyObject* owner,
                        int64_t* slots) {
  PyObject* name = operation.object.get();
  if (operation.holder == Holder::Kind::kCell)
    return run.Deliver(operation, PyCell_GET(owner), slots);
  if (operation.holder == Holder::Kind::kGlobals || PyModule_Check(owner))
    run.NoteGlobal(operation.holder == Holder::Kind::kGlobals ? cpython::GlobalOf(owner, name)
                                                              : operation.attribute.Own(owner));
  if (operation.holder == Holder::Kind::kGlobals) {
    NoteGlobalPlace(run, operation, owner);
    return run.Deliver(operation, cpython::GlobalOf(owner, name), slots);
  }
  if (PyObject** place = operation.attribute.PlaceToRead(owner)) {
    NoteRealAttribute(run, operation, owner, place);
    return run.Deliver(operation, *place, slots);
  }
  PyObject* dict = cpython::ExistingDictOf(owner);
  if (dict != nullptr && !run.Permits(dict, false, name)) return kFailed;
  NoteAttributeInDict(run, operation, owner);
  return run.Deliver(operation, operation.attribute.Load(owner).get(), slots);
}

int64_t SetInClass(ObjectRuntime& run, const Operation& operation, PyObject* type,
                   const int64_t* slots) {
  PyObject* name = operation.object.get();
  PyRef made;
  PyObject* value = run.Operand(operation, 1, slots, made);
  if (value == nullptr || Py_TYPE(value)->tp_descr_get != nullptr ||
      Py_TYPE(value)->tp_descr_set != nullptr || !IsReplaceableInClass(type, name))
    return run.Fail();
  if (!run.MayRelease(cpython::FindInType(AsType(type), name))) return kFailed;
  PyRef before = PyRef::Borrow(cpython::FindInType(AsType(type), name));
  if (PyObject_SetAttr(type, name, value) < 0) return run.Fail();
  run.Discard(std::move(before));
  return 0;
}

int64_t SetRealVariable(ObjectRuntime& run, const Operation& operation, PyObject* owner,
                        int64_t* slots) {
  PyObject* name = operation.object.get();
  if (PyType_Check(owner)) return SetInClass(run, operation, owner, slots);
  if (operation.holder == Holder::Kind::kAttributes) {
    PyObject** place = operation.attribute.Place(owner);
    if (place != nullptr) NoteRealAttribute(run, operation, owner, place);
    if (place != nullptr && BoxesWithoutGc(operation.operand(1), slots))
      return run.Overwrite(operation, 1, slots, *place);
    if (!operation.attribute.IsStored(owner)) return kFailed;
    NoteAttributeInDict(run, operation, owner);
  }
  auto* storage = static_cast<PyObject*>(const_cast<void*>(StorageOf(operation.holder, owner)));
  if (storage != owner && !run.Permits(storage, true, name)) return kFailed;
  if (operation.holder == Holder::Kind::kGlobals) NoteGlobalPlace(run, operation, owner);
  PyRef made;
  PyRef before;
  PyObject* value = run.Operand(operation, 1, slots, made);
  PyObject* old = operation.holder == Holder::Kind::kCell      ? PyCell_GET(owner)
                  : operation.holder == Holder::Kind::kGlobals ? LookUp(storage, name)
                                                               : operation.attribute.Own(owner);
  if (operation.holder == Holder::Kind::kGlobals || PyModule_Check(owner)) run.NoteGlobal(old);
  if (value == nullptr || (value != old && !run.MayRelease(old)) ||
      !StoreIn(operation.holder, owner, operation.attribute, value, before))
    return run.Fail();
  run.Discard(std::move(before));
  return 0;
}

int64_t RequireNoAttribute(ObjectRuntime& run, const Operation& operation, PyObject* owner,
                           int64_t* /*slots*/) {
  if (operation.attribute.Own(owner) != nullptr) return kFailed;
  NoteRealAttribute(run, operation, owner, nullptr);
  NoteAttributeInDict(run, operation, owner);
  return 0;
}

std::optional<int64_t> AccessUnboxedAttribute(ObjectRuntime& run, const Operation& operation,
                                              UnboxedObject* self, int64_t* slots) {
  const heap::Shape* shape = self != nullptr ? run.heap().ShapeOf(self) : nullptr;
  if (shape == nullptr || operation.holder != Holder::Kind::kAttributes) return std::nullopt;
  PyObject* name = operation.object.get();
  const bool gets = operation.kind == Operation::Kind::kGetVariable;
  int64_t field = std::ranges::find(shape->names, name) - shape->names.begin();
  const bool is_own = field < std::ssize(shape->names);
  // A named tuple keeps its kind when it escapes, and the real one may have gained attributes.
  if (operation.kind == Operation::Kind::kLacksAttribute) {
    if (is_own || (run.heap().IsTuple(self) && !operation.subject.has_no_dict)) return std::nullopt;
  } else if (!is_own) {
    PyObject* in_class = gets ? cpython::FindInType(self->type, name) : nullptr;
    if (in_class != nullptr && Py_TYPE(in_class)->tp_descr_get == nullptr && self->real == nullptr)
      return run.Deliver(operation, in_class, slots);
    field = run.heap().IsTuple(self) ? FieldIndex(in_class) : -1;
    if (field < 0 || field >= self->size) return std::nullopt;
  }
  if (operation.inline_cache >= 0) {
    const std::array words = {
        static_cast<int64_t>(self->kind),
        static_cast<int64_t>(sizeof(UnboxedObject) + (field * sizeof(TaggedValue)))};
    // In a later run, the same shape may stand for a named tuple with other fields.
    run.FillCache(operation, kUnboxedKind, words, /*outlasts_run=*/!run.heap().IsTuple(self));
  }
  if (operation.kind == Operation::Kind::kLacksAttribute) return 0;
  TaggedValue& place = FieldsOf(self)[field];
  if (gets) return run.Deliver(operation, place = Plain(place), slots);
  const TaggedValue value = run.TaggedValueOf(operation, operation.operands.values[1], slots);
  if (self->kind == heap::Kind::kEscaped) return std::nullopt;
  place = value;
  return 0;
}

class VariablePaths : public FastPathWriter {
 public:
  using FastPathWriter::FastPathWriter;

  void OnReal() {
    if (operation_.holder != Holder::Kind::kAttributes) return OnCellOrGlobal();
    const Word self = Real(Operand(0));
    RequireGil();
    ClassOf(self)
        .Load(offsetof(PyTypeObject, tp_version_tag), 4)
        .Is(CacheWordAt(request_.has_dict ? kVersionWithDict : kVersion))
        .Require();
    request_.has_dict ? InDict(cpython::UnsharedDictOf(self)) : InInstance(self);
  }

  void OnUnboxed() {
    if (operation_.holder != Holder::Kind::kAttributes) return Decline();
    const Word self = Handle(Operand(0));
    KindOf(self).Is(CacheWordAt(kUnboxedKind)).Require();
    if (tests()) return;
    const Word field = self + CacheWordAt(kUnboxedOffset);
    gets() ? GiveTaggedValue(field) : Put(field, Operand(1));
  }

 private:
  bool gets() const { return operation_.kind == Operation::Kind::kGetVariable; }
  bool tests() const { return operation_.kind == Operation::Kind::kLacksAttribute; }

  void AccessAt(Word place) {
    const Word old = place.Load(0);
    old.Require();
    gets() ? GiveReal(old) : Overwrite(place, old, Operand(1));
  }

  Word PlaceInDict(Word dict) {
    return cpython::PlaceOfName(
        dict, Address(operation_.object.get()),
        {CacheWordAt(kLocation), CacheWordAt(kLocation + 1), CacheWordAt(kLocation + 2)});
  }

  void InDict(Word dict) {
    if (tests()) return cpython::RequireAbsence(dict, Address(operation_.object.get()));
    if (!gets() && IsRealObject(Operand(1).form)) cpython::RequireTracked(dict);
    AccessAt(PlaceInDict(dict));
  }

  void InInstance(Word self) {
    const bool has_no_dict = operation_.subject.has_no_dict;
    const Word values = has_no_dict ? self : cpython::InlineValuesOf(self);
    if (tests()) {
      if (!has_no_dict) CacheWordAt(kOffset).Load(0).Is(CacheWordAt(kNameCount)).Require();
      return;
    }
    if (type() == &PyTuple_Type) {
      CacheWordAt(kOffset)
          .IsLess((LengthOf(self) * sizeof(PyObject*)) + offsetof(PyTupleObject, ob_item))
          .Require();
    }
    AccessAt(values + CacheWordAt(kOffset));
  }

  void OnCellOrGlobal() {
    const bool is_cell = operation_.holder == Holder::Kind::kCell;
    // Any global but a number may lead to a finaliser, which the host has to note. And a dict has
    // to know when its value is replaced, though not when that value changes.
    const bool is_number =
        gets() ? ExpectedTag().has_value()
               : !request_.has_new_number &&
                     (IsPython(Operand(1), DType::kInt64) || IsPython(Operand(1), DType::kFloat64));
    if (!is_cell && !is_number) return Decline();
    RequireGil();
    const Word owner = Handle(Operand(0));
    AccessAt(is_cell ? owner + offsetof(PyCellObject, ob_ref)
                     : PlaceInDict(owner.Load(offsetof(PyFunctionObject, func_globals))));
  }
};

}  // namespace

std::span<const Definition> VariableOperations() {
  using enum Operation::Kind;
  constexpr FastPaths kPaths = {kWrite<&VariablePaths::OnReal>, kWrite<&VariablePaths::OnUnboxed>};
  static constexpr auto kTable = std::to_array<Definition>({
      {kGetVariable, "get_variable", kEffectsOfLoad, GetRealVariable, AccessUnboxedAttribute,
       kPaths},
      {kSetVariable, "set_variable", kEffectsOfStore, SetRealVariable, AccessUnboxedAttribute,
       kPaths},
      {kLacksAttribute,
       "lacks_attribute",
       {.accesses_storage = true, .leaves_objects_alive = true, .fails_where_python_raises = true},
       RequireNoAttribute,
       AccessUnboxedAttribute,
       kPaths},
  });
  return kTable;
}

}  // namespace stillframe::objects
