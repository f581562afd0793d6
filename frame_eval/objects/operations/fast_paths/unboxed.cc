// Implements the part of `FastPathWriter` that makes unboxed objects, and reads and writes their
// items.
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
#include "frame_eval/objects/operations/number_word.h"
#include "runtime/tuning.h"

namespace stillframe::objects {

using heap::State;
using heap::Tag;
using heap::TaggedValue;
using heap::UnboxedObject;
using ir::Word;

FastPathWriter::Item FastPathWriter::Read(Word tagged_value) {
  return {tagged_value.Load(offsetof(TaggedValue, tag), 1),
          tagged_value.Load(offsetof(TaggedValue, bits))};
}

void FastPathWriter::GiveTaggedValue(Word tagged_value) { GiveItem(Read(tagged_value)); }

void FastPathWriter::GiveItem(const Item& item) {
  if (operation_.expected.kind == Guard::Kind::kAnything && operation_.same_as < 0) return;
  const auto [tag, bits] = item;
  if (TakesAnyObject()) {
    const Word is_number = tag.IsNot(Number(Tag::kObject));
    const Word type = (state_ + (tag * sizeof(PyTypeObject*))).Load(offsetof(State, types));
    const Word box = Allocate(0, tag + Number(heap::Kind::kBox), type, bits, is_number);
    return is_number.Choose(box, bits).Give();
  }
  if (operation_.gives_number_word) {
    const Word is_int = tag.Is(Number(Tag::kInt));
    (is_int | tag.Is(Number(Tag::kFloat))).Require();
    return GiveNumberWord(is_int, bits);
  }
  const std::optional<Tag> expected = ExpectedTag();
  tag.Is(Number(expected.value_or(Tag::kObject))).Require();
  if (expected.has_value()) return bits.Give();
  GiveObject(bits);
}

// Takes a record from its free list. If `is_wanted` is false at run time, the record stays free.
// A fast path can allocate only once.
Word FastPathWriter::Allocate(size_t fields, Word kind, Word type, Word size, Word is_wanted) {
  if (std::exchange(has_allocated_, true)) Decline();
  const size_t list =
      offsetof(State, free) + (heap::SizeClassOfRecord(fields) * sizeof(UnboxedObject*));
  const Word unboxed = state_.Load(list);
  unboxed.Require();
  const Word next = unboxed.Load(offsetof(UnboxedObject, next_free));
  state_.Store(list, is_wanted.Choose(next, unboxed));
  unboxed.Store(offsetof(UnboxedObject, kind), is_wanted.Choose(kind, Number(heap::Kind::kFree)),
                4);
  unboxed.Store(offsetof(UnboxedObject, type), type);
  unboxed.Store(offsetof(UnboxedObject, size), size);
  unboxed.Store(offsetof(UnboxedObject, real), is_wanted.Choose(0, next));
  return unboxed;
}

Word FastPathWriter::NewRecord(const DeoptValue& deopt_value) {
  const auto fields = FieldValues(deopt_value);
  const bool is_plain = deopt_value.form == Form::kTuple && !deopt_value.is_named;
  if ((!is_plain && deopt_value.shape < 0) || fields.size() > 2 * tuning::kLongestRecord) {
    Decline();
    return state_;
  }
  const Word record =
      Allocate(fields.size(),
               state_.Beside(
                   Number(is_plain ? heap::Kind::kTuple : heap::Kind::kShaped + deopt_value.shape)),
               is_plain ? Address(&PyTuple_Type) : Handle(Part(deopt_value.items[0])),
               state_.Beside(std::ssize(fields)), state_.Beside(1));
  for (size_t i = 0; i < fields.size(); ++i)
    Put(record + (sizeof(UnboxedObject) + (i * sizeof(TaggedValue))), Part(fields[i]));
  return record;
}

FastPathWriter::Item FastPathWriter::ItemOf(const DeoptValue& deopt_value) {
  const auto tagged = [](Tag tag, Word bits) { return Item{bits.Beside(Number(tag)), bits}; };
  if (deopt_value.form == Form::kInput)
    return {Input(deopt_value.index, HeapPlan::kTag), Input(deopt_value.index, HeapPlan::kBits)};
  if (deopt_value.form == Form::kUnion) {
    Item item = ItemOf(Part(deopt_value.items.back()));
    for (int tag = 0; tag + 1 < std::ssize(deopt_value.items); ++tag) {
      const Item own = ItemOf(Part(deopt_value.items[tag]));
      const Word is_it = Slot(deopt_value).Is(tag);
      item = {is_it.Choose(own.tag, item.tag), is_it.Choose(own.bits, item.bits)};
    }
    return item;
  }
  if (deopt_value.form == Form::kTuple) return tagged(Tag::kObject, NewRecord(deopt_value));
  if (deopt_value.form != Form::kPythonScalar && deopt_value.form != Form::kNumpyScalar)
    return tagged(Tag::kObject, Handle(deopt_value));
  if (IsComplex(deopt_value.dtype)) Decline();
  if (IsFloat(deopt_value.dtype))
    Word(fast_path_, Word::Kind::kIsNumber, deopt_value.index).Require();
  if (HasBox(deopt_value) && deopt_value.form == Form::kPythonScalar) RequireFinite(deopt_value);
  return tagged(deopt_value.form == Form::kPythonScalar ? heap::TagOfPython(deopt_value.dtype)
                                                        : heap::TagOfNumpy(deopt_value.dtype),
                Slot(deopt_value));
}

void FastPathWriter::Put(Word tagged_value, const DeoptValue& deopt_value) {
  const Item item = ItemOf(deopt_value);
  // Only the slow path takes the reference that keeps a stored string from growing.
  if (plan_.grows_strings && deopt_value.form == Form::kObject)
    ClassOf(item.bits).IsNot(Address(&PyUnicode_Type)).Require();
  tagged_value.Store(offsetof(TaggedValue, bits), item.bits);
  tagged_value.Store(offsetof(TaggedValue, tag), item.tag, 1);
}

Word FastPathWriter::IsSameShortText(Word text, Word object) {
  const Word is_string = ClassOf(object).Is(Address(&PyUnicode_Type));
  const Word other = is_string.Choose(object, text);
  const Word can_compare = is_string & cpython::IsCompactAscii(text) &
                           cpython::IsCompactAscii(other) & LengthOf(text).Is(LengthOf(other)) &
                           LengthOf(text).IsLess(16);
  // One word ends with the terminating zero, and the other has the first characters. In a shorter
  // string, both begin in the header, which is shifted out.
  const Word length = can_compare.Choose(LengthOf(text), 0);
  const Word is_short = length.IsLess(8);
  const Word last = length + -7;
  const auto difference = [&](Word offset) {
    return (text + offset).Load(sizeof(PyASCIIObject)) ^
           (other + offset).Load(sizeof(PyASCIIObject));
  };
  const Word both = difference(last) | difference(is_short.Choose(last, 0));
  return can_compare & (both >> is_short.Choose(last * -8, 0)).Is(0);
}

}  // namespace stillframe::objects
