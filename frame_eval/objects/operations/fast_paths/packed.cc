// Writes the fast paths for strings, and for the sequences of packed_sequences.h.
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
#include "frame_eval/objects/operations/packed_sequences.h"

namespace stillframe::objects {
namespace {

using ir::Word;

// The one object that CPython has for each ASCII character.
PyObject* const* Characters() {
  static const auto kObjects = [] {
    std::array<PyObject*, 128> objects = {};
    for (int code = 0; code < std::ssize(objects); ++code)
      objects[code] = PyUnicode_FromOrdinal(code);
    return objects;
  }();
  return kObjects.data();
}

Word CharacterAt(Word ascii, auto index) { return (ascii + index).Load(sizeof(PyASCIIObject), 1); }

}  // namespace

void FastPathWriter::OnPackedSequence() {
  const bool sets = operation_.kind == Operation::Kind::kSetElement;
  const std::optional<PackedLayout> layout =
      LayoutOf(operation_.subject.type, operation_.subject.typecode);
  if (!layout.has_value() ||
      (sets ? !layout->is_mutable : operation_.kind != Operation::Kind::kGetElement))
    throw NoFastPath{};
  const Word self = Handle(Operand(0));
  if (layout->is_mutable) {
    RequireGil();
    // An array of NumPy's may share the memory, and kernels on it may have been put off.
    self.Load(layout->exports).Is(0).Require();
  }
  if (layout->format != nullptr) self.Load(layout->format_at).Is(Address(layout->format)).Require();
  const int bytes = SizeOf(layout->dtype);
  const Word items = layout->is_mutable ? self.Load(layout->items) : self + layout->items;
  const Word place = items + (Position(LengthOf(self)) * bytes);
  const Tag tag = IsFloat(layout->dtype) ? Tag::kFloat : Tag::kInt;
  // Adding this to a narrow integer makes it count from zero.
  const int64_t bias = IsSigned(layout->dtype) && bytes < 8 ? int64_t{1} << ((8 * bytes) - 1) : 0;
  const int64_t count = bytes < 8 ? int64_t{1} << (8 * bytes) : 0;
  if (sets &&
      (Operand(2).form != Form::kPythonScalar || heap::TagOfPython(Operand(2).dtype) != tag))
    throw NoFastPath{};
  const Word bits = sets ? Slot(Operand(2)) : place.Load(0, bytes);
  if (layout->dtype == DType::kUInt64) bits.IsAtLeast(0).Require();
  if (sets) {
    if (bytes < 8) (bits + bias).IsBelow(count).Require();
    return place.Store(0, bits, bytes);
  }
  if (ExpectedTag() != tag) throw NoFastPath{};
  (bytes < 8 ? ((bits + bias) & (count - 1)) + -bias : bits).Give();
}

Word FastPathWriter::Ascii(const DeoptValue& deopt_value) {
  const Word text = Handle(deopt_value);
  ClassOf(text).Is(Address(&PyUnicode_Type)).Require();
  cpython::IsCompactAscii(text).Require();
  return text;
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

void FastPathWriter::OnString() {
  if (operation_.kind == Operation::Kind::kGetSubstring && operand_count() == 2) {
    const Word text = Ascii(Operand(0));
    const Word code = CharacterAt(text, Position(LengthOf(text)));
    return (Address(static_cast<const void*>(Characters())) + (code * sizeof(PyObject*)))
        .Load(0)
        .Give();
  }
  const auto calls = [&](const char* module, const char* name) {
    return operation_.object.get() == FindInModule(module, name).get();
  };
  if (operation_.kind != Operation::Kind::kCall || operation_.keywords) throw NoFastPath{};
  if (calls("builtins", "ord") && operand_count() == 1 && ExpectedTag() == Tag::kInt) {
    const Word text = Ascii(Operand(0));
    LengthOf(text).Is(1).Require();
    return CharacterAt(text, 0).Give();
  }
  const bool is_negated = calls("operator", "__ne__");
  if ((!is_negated && !calls("operator", "__eq__")) || ExpectedTag() != Tag::kBool)
    throw NoFastPath{};
  const Word left = Ascii(Operand(0));
  const Word right = Ascii(Operand(1));
  const Word begin_alike =
      LengthOf(left).Is(LengthOf(right)) & CharacterAt(left, 0).Is(CharacterAt(right, 0));
  (begin_alike.Is(0) | left.Is(right) | LengthOf(left).IsLess(16)).Require();
  (left.Is(right) | IsSameShortText(left, right)).Is(is_negated ? 0 : 1).Give();
}

}  // namespace stillframe::objects
