#include "frame_eval/objects/operations/fast_paths/writer.h"

#include <algorithm>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/number_word.h"
#include "runtime/tuning.h"

namespace stillframe::objects {

using heap::State;
using heap::Tag;
using ir::Word;

std::array<int64_t, 6> FastPathWriter::CommonAddresses() {
  return std::bit_cast<std::array<int64_t, 6>>(
      std::array<const void*, 6>{Py_True, Py_False, &PyLong_Type, &PyFloat_Type, &PyBool_Type,
                                 static_cast<const void*>(SmallInts())});
}

std::optional<ir::FastPath> FastPathWriter::Finish() {
  if (has_declined_ || (request_.has_new_number && !has_new_number_)) return std::nullopt;
  fast_path_.work = tuning::kWorkOfFastPath;
  return std::move(fast_path_);
}

Word FastPathWriter::Own(size_t first, size_t part) {
  const Word index(fast_path_, Word::Kind::kSiteConstant, static_cast<int64_t>(first));
  return (state_ + (index * sizeof(int64_t))).Load(sizeof(State) + (part * sizeof(int64_t)));
}

Word FastPathWriter::Address(const void* object) {
  if (has_declined_) return state_;
  // The search cannot match a word that changes at run time, since none starts as an address.
  const auto word = std::bit_cast<int64_t>(object);
  const auto found = std::ranges::find(plan_.words, word);
  const ptrdiff_t index = found - plan_.words.begin();
  if (index < std::ssize(CommonAddresses()))
    return state_.Load(sizeof(State) + (index * sizeof(int64_t)));
  if (found != plan_.words.end()) return Own(index);
  plan_.words.push_back(word);
  return Own(plan_.words.size() - 1);
}

Word FastPathWriter::Input(int input, HeapPlan::InputPart part) {
  if (has_declined_) return state_;
  const auto [entry, is_new] = plan_.input_words.emplace(input, plan_.words.size());
  if (is_new) plan_.words.insert(plan_.words.end(), HeapPlan::kPartCount, 0);
  return Own(entry->second, part);
}

Word FastPathWriter::CacheWordAt(int word) {
  if (has_declined_) return state_;
  if (operation_.inline_cache < 0) {
    operation_.inline_cache = static_cast<int>(plan_.words.size());
    plan_.words.insert(plan_.words.end(), kInlineCacheWords, kEmptyCacheWord);
  }
  return Own(operation_.inline_cache, word);
}

Word FastPathWriter::Handle(const DeoptValue& deopt_value) {
  if (deopt_value.form == Form::kObject) return Slot(deopt_value);
  if (deopt_value.form == Form::kInput) return Input(deopt_value.index);
  if (deopt_value.form == Form::kConstant) return Address(deopt_value.object.get());
  Decline();
  return state_;
}

void FastPathWriter::RequireGil() const {
  if (!plan_.keeps_gil) state_.Load(offsetof(State, holds_gil)).Require();
}

Word FastPathWriter::Position(Word size) {
  const DeoptValue& deopt_value = Operand(1);
  if (!IsPython(deopt_value, DType::kInt64)) Decline();
  const Word position = Slot(deopt_value) + Slot(deopt_value).IsLess(0).Choose(size, 0);
  position.IsBelow(size).Require();
  return position;
}

void FastPathWriter::RequireFinite(const DeoptValue& number) {
  (Slot(number) & INT64_MAX).IsLess(BitsOfInfinity(DType::kFloat64)).Require();
}

std::optional<Tag> FastPathWriter::ExpectedTag() {
  const Guard& guard = operation_.expected;
  if (guard.kind == Guard::Kind::kBool) return Tag::kBool;
  if (guard.kind == Guard::Kind::kInt) return Tag::kInt;
  if (guard.kind == Guard::Kind::kFloat) return Tag::kFloat;
  if (guard.kind != Guard::Kind::kNumpyScalar) return std::nullopt;
  if (!IsComplex(guard.array.dtype)) return heap::TagOfNumpy(guard.array.dtype);
  Decline();
  return std::nullopt;
}

bool FastPathWriter::TakesAnyObject() const {
  return operation_.expected.kind == Guard::Kind::kHandle && operation_.instance_of < 0;
}

// For an int, this tests only the class. The caller must also require that the value is short.
Word FastPathWriter::IsExpected(Word object) {
  const Guard& guard = operation_.expected;
  if (operation_.same_as >= 0) return object.Is(Input(operation_.same_as));
  if (operation_.instance_of >= 0) return ClassOf(object).Is(Input(operation_.instance_of));
  if (guard.kind == Guard::Kind::kIdentity) return object.Is(Address(guard.object.get()));
  if (const std::optional<Tag> tag = ExpectedTag())
    return ClassOf(object).Is(Address(TypeOf(*tag)));
  // An int or an array has this kind of guard only if it cannot be unboxed.
  if (guard.kind != Guard::Kind::kOther || guard.type == &PyLong_Type ||
      guard.type == &PyArray_Type) {
    Decline();
    return object;
  }
  const Word has_class = ClassOf(object).Is(Address(guard.type));
  // A bare `object` is too short to have a length, so the state is read if the class is wrong.
  return guard.length < 0 ? has_class
                          : has_class & LengthOf(has_class.Choose(object, state_)).Is(guard.length);
}

// For an int or a bool, real or in a box, returns whether it can be read in line, and its value.
std::pair<Word, Word> FastPathWriter::ValueOfInt(Word object) {
  const auto [is_small, value] = cpython::ValueOfShortInt(object);
  const Word is_box = KindOf(object).IsLess(0);
  return {is_box | is_small, is_box.Choose(LengthOf(object), value)};
}

// A NaN and the first infinity have to take the slow path; see `ObjectRuntime::Deliver`.
Word FastPathWriter::NeedsNoIdentity(Word bits, Tag tag) const {
  const DType dtype = heap::DTypeOf(tag);
  const Word magnitude = bits & (INT64_MAX >> (64 - (8 * SizeOf(dtype))));
  if (tag != Tag::kFloat) return magnitude.IsLess(BitsOfInfinity(dtype) + 1);
  return magnitude.IsLess(state_.Load(offsetof(State, has_seen_infinity)) + BitsOfInfinity(dtype));
}

void FastPathWriter::GiveNumberWord(Word is_int, Word bits) {
  (is_int.Is(0) | (bits + number_word::kIntLimit).IsBelow(2 * number_word::kIntLimit)).Require();
  (bits + is_int.Choose(number_word::kZero, 0)).Give();
}

// Checks an object and gives it as the result. Returns whether compiled code gets an address that
// the caller must keep alive.
bool FastPathWriter::GiveObject(Word object, bool may_be_box) {
  if (operation_.gives_number_word) {
    const Word is_int = ClassOf(object).Is(Address(&PyLong_Type));
    (is_int | IsExpected(object)).Require();
    const auto [is_read, value] = ValueOfInt(is_int.Choose(object, Address(Py_True)));
    const Word bits = object.Load(sizeof(PyObject));
    is_int.Choose(is_read, NeedsNoIdentity(bits, Tag::kFloat)).Require();
    GiveNumberWord(is_int, is_int.Choose(value, bits));
    return false;
  }
  if (!may_be_box && ExpectedTag() == Tag::kBool) {
    const Word is_true = object.Is(Address(Py_True));
    (is_true | object.Is(Address(Py_False))).Require();
    is_true.Give();
    return false;
  }
  if (!TakesAnyObject()) IsExpected(object).Require();
  const std::optional<Tag> tag = ExpectedTag();
  if (!tag.has_value()) {
    object.Give();
    return operation_.same_as < 0 && operation_.expected.kind != Guard::Kind::kIdentity;
  }
  if (*tag == Tag::kInt || *tag == Tag::kBool) {
    const auto [is_read, value] =
        may_be_box ? ValueOfInt(object) : cpython::ValueOfShortInt(object);
    is_read.Require();
    value.Give();
    return false;
  }
  const Word bits = object.Load(sizeof(PyObject), SizeOf(heap::DTypeOf(*tag)));
  if (IsFloat(heap::DTypeOf(*tag))) NeedsNoIdentity(bits, *tag).Require();
  bits.Give();
  return false;
}

}  // namespace stillframe::objects
