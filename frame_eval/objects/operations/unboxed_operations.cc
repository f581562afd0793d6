// Implements the part of `ObjectRuntime` that works on unboxed objects.
//
// Any of these functions may decline an operation. Its operands then escape, and it is done on the
// real objects.
#include <algorithm>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/heap/keys.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

using heap::Tag;
using heap::TaggedValue;
using heap::UnboxedObject;

bool HasTag(const Guard& guard, Tag tag) {
  if (guard.kind == Guard::Kind::kNumpyScalar) return tag == heap::TagOfNumpy(guard.array.dtype);
  return guard.kind == (tag == Tag::kFloat ? Guard::Kind::kFloat
                        : tag == Tag::kInt ? Guard::Kind::kInt
                                           : Guard::Kind::kBool) &&
         tag < Tag::kNumpy;
}

UnboxedResult NoteAllocationSite(const Operation& operation, const UnboxedResult& made) {
  const heap::Kind kind = made.has_value() ? made->kind() : heap::Kind::kFree;
  if (kind == heap::Kind::kDict || kind == heap::Kind::kSet) {
    heap::As<heap::Table>(made->unboxed()).origin = &operation.origin;
  } else if (kind == heap::Kind::kList && operation.subject.type == &PyList_Type &&
             operation.unboxed_call->name != "mul") {
    heap::As<heap::Sequence>(made->unboxed()).origin = &operation.origin;
  }
  ++operation.origin.made;
  return made;
}

// A NaN or an infinity stays an object if boxing its bits again would give a different input.
TaggedValue TaggedValueOfInput(const LoadedInputs& inputs, int input) {
  PyObject* object = inputs.objects[input];
  return PyFloat_CheckExact(object) && HasTwinSentinel(inputs.objects.all().first(input + 1))
             ? TaggedValue::Of(object)
             : heap::PlainObject(object);
}

}  // namespace

void ObjectRuntime::OpenHeap(const HeapPlan& plan) {
  heap_ = std::make_unique<heap::UnboxedHeap>(plan.shapes, plan.words.size(), kept_,
                                              inputs_.objects.all());
  heap_plan_ = &plan;
  int64_t* words = heap_->words();
  std::ranges::copy(plan.words, words);
  for (const auto& [input, first] : plan.input_words) {
    const TaggedValue tagged_value = TaggedValueOfInput(inputs_, input);
    words[first + HeapPlan::kAddress] = std::bit_cast<int64_t>(inputs_.objects[input]);
    words[first + HeapPlan::kTag] = static_cast<int64_t>(tagged_value.tag);
    words[first + HeapPlan::kBits] = tagged_value.bits;
  }
  host_state = &heap_->state();
}

void ObjectRuntime::KeepBorrowed(const SnapshotPlan& snapshot, const int64_t* slots) {
  if (heap_plan_ == nullptr || !heap_plan_->borrows) return;
  for (const DeoptValue& deopt_value : snapshot.deopt_values) {
    if (deopt_value.form != Form::kObject) continue;
    auto* handle = std::bit_cast<PyObject*>(slots[deopt_value.index]);
    if (handle != nullptr && !heap::IsUnboxed(handle)) kept_.push_back(PyRef::Borrow(handle));
  }
}

void ObjectRuntime::CollectHeap(absl::Span<const int64_t> roots) {
  KeptObjects dead_strings;
  const KeptObjects dead = heap_->Collect(growing_strings_.TakeOutOf(roots, dead_strings));
  // Compiled code may still hold the bits of the last infinity that it has loaded.
  const auto last = std::find_if(dead.rbegin(), dead.rend(), [](const PyRef& object) {
    return object && PyFloat_CheckExact(object.get()) &&
           std::isinf(PyFloat_AS_DOUBLE(object.get()));
  });
  if (last != dead.rend()) kept_.push_back(*last);
  kept_bytes_ = 0;
  trial_.reset();
  discounted_ = 0;
  ReleaseUnusedArrays();
}

[[gnu::always_inline]] inline TaggedValue ObjectRuntime::TaggedValueOf(const Operation& operation,
                                                                       int number,
                                                                       const int64_t* slots) {
  const DeoptValue& deopt_value = operation.operands.deopt_values[number];
  if (deopt_value.form == Form::kObject) {
    auto* object = std::bit_cast<PyObject*>(slots[deopt_value.index]);
    if (growing_strings_.Contains(object)) kept_.push_back(PyRef::Borrow(object));
    return heap::Plain({slots[deopt_value.index], Tag::kObject});
  }
  if (deopt_value.form == Form::kPythonScalar && deopt_value.dtype == DType::kInt64)
    return TaggedValue::Int(slots[deopt_value.index]);
  if (deopt_value.form == Form::kConstant && deopt_value.object.get() == Py_None)
    return TaggedNone();
  return MakeTaggedValue(operation, number, slots);
}

[[gnu::noinline]] TaggedValue ObjectRuntime::MakeTaggedValue(const Operation& operation, int number,
                                                             const int64_t* slots) {
  const DeoptValue& deopt_value = operation.operands.deopt_values[number];
  if (deopt_value.form == Form::kInput) return TaggedValueOfInput(inputs_, deopt_value.index);
  if (deopt_value.form == Form::kConstant) return heap::PlainObject(deopt_value.object.get());
  if (PyObject* box = BoxOf(operation.operands, deopt_value, slots))
    return heap::IsUnboxed(box) ? heap::PlainObject(box) : TaggedValue::Of(box);
  if (deopt_value.form == Form::kPythonScalar || deopt_value.form == Form::kNumpyScalar) {
    const Tag tag = deopt_value.form == Form::kPythonScalar ? heap::TagOfPython(deopt_value.dtype)
                                                            : heap::TagOfNumpy(deopt_value.dtype);
    if (TaggedValue tagged_value = {};
        heap::TryToUnbox(tag, slots[deopt_value.index], tagged_value))
      return tagged_value;
  }
  const bool is_tuple = deopt_value.form == Form::kTuple && !deopt_value.is_named &&
                        deopt_value.items.size() <= heap::kMostFields;
  if (is_tuple || deopt_value.shape >= 0) {
    std::array<TaggedValue, heap::kMostFields> tagged_values;  // NOLINT(*-member-init)
    size_t count = 0;
    for (const int field : FieldValues(deopt_value))
      tagged_values[count++] = TaggedValueOf(operation, field, slots);
    const std::span fields(tagged_values.data(), count);
    if (is_tuple)
      return TaggedValue::Of(heap_->NewRecord(heap::Kind::kTuple, &PyTuple_Type, fields));
    return TaggedValue::Of(heap_->NewRecord(
        heap::Kind::kShaped + deopt_value.shape,
        AsType(TaggedValueOf(operation, deopt_value.items[0], slots).handle()), fields));
  }
  const PyRef made = MakeObject(operation, number, slots);
  if (!made) throw std::bad_alloc();
  return heap_->Keep(made.get());
}

UnboxedResult ObjectRuntime::Take(const Operation& operation, const int64_t* slots) {
  const int number = operation.operands.values[0];
  const DeoptValue& deopt_value = operation.operands.deopt_values[number];
  if (deopt_value.form == Form::kObject || deopt_value.form == Form::kTuple ||
      deopt_value.shape >= 0)
    return TaggedValueOf(operation, number, slots);
  if (deopt_value.form != Form::kList && deopt_value.form != Form::kDict) return std::nullopt;
  TaggedValues items;
  for (const int item : deopt_value.items) items.push_back(TaggedValueOf(operation, item, slots));
  if (deopt_value.form == Form::kList)
    return TaggedValue::Of(&heap_->NewSequence(&PyList_Type, items));
  const TaggedValue dict = TaggedValue::Of(&heap_->NewTable(&PyDict_Type));
  for (size_t i = 0; i < items.size(); i += 2) {
    if (!SetEntry(*heap_, dict, items[i], items[i + 1])) return std::nullopt;
  }
  return dict;
}

// The value must be a number or an unboxed object.
bool ObjectRuntime::IsExpected(const Operation& operation, TaggedValue tagged_value) const {
  const Guard& guard = operation.expected;
  const UnboxedObject* unboxed = tagged_value.unboxed();
  if (operation.same_as >= 0)
    return unboxed != nullptr && unboxed->real == inputs_.objects[operation.same_as];
  if (operation.instance_of >= 0)
    return unboxed != nullptr && AsObject(unboxed->type) == inputs_.objects[operation.instance_of];
  if (guard.kind == Guard::Kind::kAnything || guard.kind == Guard::Kind::kHandle) return true;
  if (unboxed == nullptr) return HasTag(guard, tagged_value.tag);
  return guard.kind == Guard::Kind::kOther && guard.type == unboxed->type &&
         (guard.length < 0 || guard.length == unboxed->size);
}

int64_t ObjectRuntime::Deliver(const Operation& operation, TaggedValue tagged_value,
                               int64_t* slots) {
  if (operation.expected.kind == Guard::Kind::kAnything && operation.same_as < 0) return 0;
  tagged_value = heap::Plain(tagged_value);
  if (tagged_value.tag == Tag::kObject && tagged_value.unboxed() == nullptr)
    return Deliver(operation, tagged_value.handle(), slots);
  if (!IsExpected(operation, tagged_value))
    return Deliver(operation, heap_->Escape(heap_->HandleOf(tagged_value)), slots);
  slots[0] = operation.expected.kind == Guard::Kind::kHandle
                 ? std::bit_cast<int64_t>(heap_->HandleOf(tagged_value))
                 : tagged_value.bits;
  return 0;
}

std::optional<int64_t> ObjectRuntime::OnUnboxedElement(const Operation& operation,
                                                       UnboxedObject* self, int64_t* slots) {
  const bool is_list = self->kind == heap::Kind::kList;
  if (!is_list && !heap_->IsTuple(self)) return std::nullopt;
  if (operation.kind == Operation::Kind::kAppend) {
    const TaggedValue item = TaggedValueOf(operation, operation.operands.values[1], slots);
    // Building the item may have made the list escape.
    if (self->kind != heap::Kind::kList) return std::nullopt;
    auto& list = heap::As<heap::Sequence>(self);
    heap_->Reserve(list, 0, 1);
    list.items[self->size++] = item;
    return 0;
  }
  const int64_t given = slots[operation.places[1].index];
  const int64_t index = given < 0 ? given + self->size : given;
  if (index < 0 || index >= self->size) return kFailed;
  TaggedValue& place =
      is_list ? heap::As<heap::Sequence>(self).items[index] : FieldsOf(self)[index];
  if (operation.kind == Operation::Kind::kGetElement)
    return Deliver(operation, place = Plain(place), slots);
  const TaggedValue item = TaggedValueOf(operation, operation.operands.values[2], slots);
  if (self->kind != heap::Kind::kList) return std::nullopt;
  place = item;
  return 0;
}

std::optional<int64_t> ObjectRuntime::OnUnboxedAttribute(const Operation& operation,
                                                         UnboxedObject* self, int64_t* slots) {
  const heap::Shape* shape = heap_->ShapeOf(self);
  if (shape == nullptr || operation.holder != Holder::Kind::kAttributes) return std::nullopt;
  PyObject* name = operation.object.get();
  const bool gets = operation.kind == Operation::Kind::kGetVariable;
  int64_t field = std::ranges::find(shape->names, name) - shape->names.begin();
  const bool is_own = field < std::ssize(shape->names);
  // A named tuple keeps its kind when it escapes, and the real one may have gained attributes.
  if (operation.kind == Operation::Kind::kLacksAttribute) {
    if (is_own || (heap_->IsTuple(self) && !operation.subject.has_no_dict)) return std::nullopt;
  } else if (!is_own) {
    PyObject* in_class = gets ? cpython::FindInType(self->type, name) : nullptr;
    if (in_class != nullptr && Py_TYPE(in_class)->tp_descr_get == nullptr && self->real == nullptr)
      return Deliver(operation, in_class, slots);
    field = heap_->IsTuple(self) ? FieldIndex(in_class) : -1;
    if (field < 0 || field >= self->size) return std::nullopt;
  }
  if (operation.inline_cache >= 0) {
    const std::array words = {
        static_cast<int64_t>(self->kind),
        static_cast<int64_t>(sizeof(UnboxedObject) + (field * sizeof(TaggedValue)))};
    // In a later run, the same shape may stand for a named tuple with other fields.
    FillCache(operation, kUnboxedKind, words, /*outlasts_run=*/!heap_->IsTuple(self));
  }
  if (operation.kind == Operation::Kind::kLacksAttribute) return 0;
  TaggedValue& place = FieldsOf(self)[field];
  if (gets) return Deliver(operation, place = Plain(place), slots);
  const TaggedValue value = TaggedValueOf(operation, operation.operands.values[1], slots);
  if (self->kind == heap::Kind::kEscaped) return std::nullopt;
  place = value;
  return 0;
}

void ObjectRuntime::FillCache(const Operation& operation, InlineCacheWord first,
                              std::span<const int64_t> words, bool outlasts_run) {
  const int index = operation.inline_cache + first;
  std::ranges::copy(words, heap_->words() + index);
  if (outlasts_run) std::ranges::copy(words, heap_plan_->words.begin() + index);
}

void ObjectRuntime::NoteRealAttribute(const Operation& operation, PyObject* owner,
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
  FillCache(operation, kVersion,
            std::array<int64_t, 3>{static_cast<int32_t>(type->tp_version_tag), offset, name_count},
            /*outlasts_run=*/true);
}

void ObjectRuntime::NoteAttributeInDict(const Operation& operation, PyObject* owner) {
  PyTypeObject* type = Py_TYPE(owner);
  PyObject* dict = cpython::ExistingDictOf(owner);
  if (operation.inline_cache < 0 || !operation.subject.may_have_dict || dict == nullptr ||
      PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT) == 0 ||
      PyDict_GET_SIZE(dict) > tuning::kMostAttributesToLocate ||
      !operation.attribute.IsInInstance(owner))
    return;
  const auto version = static_cast<int32_t>(type->tp_version_tag);
  const int64_t* cache = heap_->words() + operation.inline_cache;
  // Searching takes long, so the first instance of the class decides the location.
  if (version == 0 || cache[kVersionWithDict] == version) return;
  if (operation.kind != Operation::Kind::kLacksAttribute) {
    const auto location = cpython::LocateName(dict, operation.object.get());
    if (!location.has_value()) return;
    FillCache(operation, kLocation, *location, /*outlasts_run=*/true);
  }
  FillCache(operation, kVersionWithDict, std::array<int64_t, 1>{version}, /*outlasts_run=*/true);
}

// Searching the globals takes long, so it is done once in a run, and only for an operation that
// keeps coming here. A later run has to ask again whether it `Permits` the access.
void ObjectRuntime::NoteGlobalPlace(const Operation& operation, PyObject* function) {
  if (operation.inline_cache < 0) return;
  int64_t& visits = heap_->words()[operation.inline_cache + kVisits];
  if (++visits != kEmptyCacheWord + tuning::kVisitsBeforeLocatingGlobal) return;
  if (const auto location =
          cpython::LocateName(PyFunction_GET_GLOBALS(function), operation.object.get()))
    FillCache(operation, kLocation, *location, /*outlasts_run=*/false);
}

UnboxedResult ObjectRuntime::CallOnUnboxed(const Operation& operation, const int64_t* slots) {
  const std::vector<int>& values = operation.operands.values;
  std::array<TaggedValue, 3> arguments;  // NOLINT(*-member-init)
  const int64_t escapes = heap_->escapes();
  UnboxedSlice slice;  // NOLINT(*-member-init)
  for (size_t i = 0; i < values.size(); ++i) {
    const DeoptValue& deopt_value = operation.operands.deopt_values[values[i]];
    if (i != 1 || deopt_value.form != Form::kSlice || arguments[0].kind() != heap::Kind::kList ||
        operation.unboxed_call == nullptr || !operation.unboxed_call->name.ends_with("item")) {
      arguments[i] = TaggedValueOf(operation, values[i], slots);
      continue;
    }
    slice.head = {.kind = heap::Kind::kTuple, .type = &PySlice_Type};
    for (size_t part = 0; part < slice.parts.size(); ++part)
      slice.parts[part] = TaggedValueOf(operation, deopt_value.items[part], slots);
    arguments[i] = TaggedValue::Of(&slice);
  }
  if (heap_->escapes() != escapes) return std::nullopt;
  if (operation.kind == Operation::Kind::kGetEntry)
    return GetEntry(*heap_, arguments[0], arguments[1]);
  if (operation.kind == Operation::Kind::kSetEntry)
    return SetEntry(*heap_, arguments[0], arguments[1], arguments[2]);
  return operation.unboxed_call->function(*heap_, std::span(arguments).first(values.size()));
}

std::optional<int64_t> ObjectRuntime::OnUnboxed(const Operation& operation, int64_t* slots) {
  using enum Operation::Kind;
  const auto deliver = [&](const UnboxedResult& result) {
    return result.has_value() ? std::optional(Deliver(operation, *result, slots)) : std::nullopt;
  };
  const auto [form, place] = operation.places[0];
  const TaggedValue first =
      form == Form::kObject ? TaggedValue{slots[place], Tag::kObject} : TaggedValue::Int(0);
  UnboxedObject* self = first.unboxed();
  if (operation.kind == kAreSame) {
    const auto identity = [&](int index) {
      const TaggedValue tagged_value =
          TaggedValueOf(operation, operation.operands.values[index], slots);
      const bool is_built =
          tagged_value.unboxed() != nullptr && tagged_value.unboxed()->real != nullptr;
      return std::pair(tagged_value.tag, is_built
                                             ? std::bit_cast<int64_t>(tagged_value.unboxed()->real)
                                             : tagged_value.bits);
    };
    slots[0] = identity(0) == identity(1) ? 1 : 0;
    return 0;
  }
  if (self != nullptr && self->kind == heap::Kind::kEscaped) self = nullptr;
  if (operation.stores_iterator) return std::nullopt;
  if (operation.kind == kCall) {
    const UnboxedCall* call = operation.unboxed_call;
    if (call == nullptr || (self == nullptr && call->makes != UnboxedCall::Makes::kNew))
      return std::nullopt;
    if (call->makes == UnboxedCall::Makes::kNothing)
      return deliver(CallOnUnboxed(operation, slots));
    if (!operation.origin.pays()) return std::nullopt;
    return deliver(NoteAllocationSite(operation, CallOnUnboxed(operation, slots)));
  }
  if (operation.kind == kTake && (self != nullptr || form != Form::kObject)) {
    if (form != Form::kDict) return deliver(Take(operation, slots));
    return operation.origin.pays() ? deliver(NoteAllocationSite(operation, Take(operation, slots)))
                                   : std::nullopt;
  }
  if (self == nullptr) return std::nullopt;
  if (operation.kind == kGetEntry || operation.kind == kSetEntry)
    return deliver(CallOnUnboxed(operation, slots));
  if (operation.kind >= kGetElement && operation.kind <= kAppend)
    return OnUnboxedElement(operation, self, slots);
  if (operation.kind >= kGetVariable && operation.kind <= kLacksAttribute)
    return OnUnboxedAttribute(operation, self, slots);
  if (operation.kind == kNext && self->kind == heap::Kind::kCursor) {
    slots[0] = NextOfCursor(*heap_, heap::As<heap::Cursor>(self))->bits;
  } else if (operation.kind == kTest) {
    slots[0] = IsExpected(operation, heap::Plain(first)) ? 1 : 0;
  } else if (operation.kind == kLength && self->kind != heap::Kind::kView) {
    slots[0] = self->size;
  } else if (operation.kind == kHide) {
    hidden_.emplace_back(AsObject(self), AsObject(&heap_->NewSequence(&PyList_Type, {})));
    SwapItems(hidden_.back().first, hidden_.back().second);
    slots[0] = std::bit_cast<int64_t>(hidden_.back().second);
  } else if (operation.kind != kRequireData || Changes(operation.needs[0]) || !IsArrayLike(first)) {
    return std::nullopt;
  }
  return 0;
}

void ObjectRuntime::SwapItems(PyObject* first, PyObject* second) {
  if (TaggedValue::Of(first).kind() == heap::Kind::kList &&
      TaggedValue::Of(second).kind() == heap::Kind::kList)
    return std::swap(*reinterpret_cast<heap::Sequence*>(first),
                     *reinterpret_cast<heap::Sequence*>(second));
  PyObject* left = Real(first);
  PyObject* right = Real(second);
  if (left == nullptr || right == nullptr) return DropError();
  heap::SwapItemsOfLists(left, right);
}

}  // namespace stillframe::objects
