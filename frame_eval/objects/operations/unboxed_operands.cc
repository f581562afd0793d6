// Implements the part of `ObjectRuntime` that keeps the unboxed heap, and converts operands and
// results to and from its tagged values.
#include <algorithm>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/number_word.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "frame_eval/support/numpy.h"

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

TaggedValue ObjectRuntime::TaggedValueOf(const Operation& operation, int number,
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
  if (operation.gives_number_word && tagged_value.tag == Tag::kInt &&
      number_word::HasWord(tagged_value.bits)) {
    slots[0] = tagged_value.bits + number_word::kZero;
    return 0;
  }
  if (!IsExpected(operation, tagged_value))
    return Deliver(operation, heap_->Escape(heap_->HandleOf(tagged_value)), slots);
  slots[0] = operation.expected.kind == Guard::Kind::kHandle
                 ? std::bit_cast<int64_t>(heap_->HandleOf(tagged_value))
                 : tagged_value.bits;
  return 0;
}

void ObjectRuntime::FillCache(const Operation& operation, InlineCacheWord first,
                              std::span<const int64_t> words, bool outlasts_run) {
  const int index = operation.inline_cache + first;
  std::ranges::copy(words, heap_->words() + index);
  if (outlasts_run) std::ranges::copy(words, heap_plan_->words.begin() + index);
}

void ObjectRuntime::Hide(PyObject* list, PyObject* empty) {
  hidden_.emplace_back(list, empty);
  SwapItems(list, empty);
}

void ObjectRuntime::Reveal() {
  SwapItems(hidden_.back().first, hidden_.back().second);
  hidden_.pop_back();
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
