// Writes the fast paths of operations on objects, which compiled code tries before the host.
//
// A fast path handles one usual case of an operation as straight-line code on words (see
// `ir::FastPath`), so codegen needs to know no object's layout. Its stores happen only after all
// its requirements hold, and its loads do not see them. This class has what all fast paths need.
// Each family of operations derives a class from it, with a method for each of its fast paths.
#pragma once

#include <optional>

#include "frame_eval/objects/operations/definition.h"
#include "frame_eval/objects/operations/heap_plan.h"

namespace stillframe::objects {

struct FastPathRequest {
  Operation& operation;
  HeapPlan& plan;
  const InputPlan& inputs;
  bool has_dict = false;  // The subject is a real instance with a dict.
  // The operation stores a number in a real object, and does not just overwrite the old number.
  bool has_new_number = false;
};

class FastPathWriter {
 public:
  explicit FastPathWriter(const FastPathRequest& request)
      : request_(request),
        operation_(request.operation),
        plan_(request.plan),
        inputs_(request.inputs) {}

  // Returns nothing if a method has declined.
  std::optional<ir::FastPath> Finish();
  // The first words of every `HeapPlan`. A fast path finds them without a site constant.
  static std::array<int64_t, 6> CommonAddresses();

 protected:
  using Word = ir::Word;
  using Tag = heap::Tag;

  struct Item {
    Word tag;
    Word bits;
  };
  // A real object for a container to hold, and what its reference count has to grow by.
  struct Reference {
    Word object;
    Word added;
  };

  // Notes that there is no fast path for this case. Writing may go on, and its result is dropped.
  void Decline() { has_declined_ = true; }

  static bool IsPython(const DeoptValue& deopt_value, DType dtype) {
    return deopt_value.form == Form::kPythonScalar && deopt_value.dtype == dtype;
  }
  static int64_t Number(auto enumerator) { return static_cast<int64_t>(enumerator); }
  static Word CountOf(Word object) { return object.Load(offsetof(heap::UnboxedObject, mark), 4); }
  static Word KindOf(Word object) { return object.Load(offsetof(heap::UnboxedObject, kind), 4); }
  static Word ClassOf(Word object) { return object.Load(offsetof(heap::UnboxedObject, type)); }
  static Word LengthOf(Word object) { return object.Load(offsetof(heap::UnboxedObject, size)); }

  const DeoptValue& Part(int number) const { return operation_.operands.deopt_values[number]; }
  const DeoptValue& Operand(int index) const { return operation_.operand(index); }
  PyTypeObject* type() const { return operation_.subject.type; }
  size_t operand_count() const { return operation_.operands.values.size(); }
  Word Slot(const DeoptValue& deopt_value) {
    return {fast_path_, Word::Kind::kOperand, deopt_value.index};
  }

  // writer.cc
  // These four load words of the `HeapPlan`.
  Word Own(size_t first, size_t part = 0);
  Word Address(const void* object);
  Word Input(int input, HeapPlan::InputPart part = HeapPlan::kAddress);
  Word CacheWordAt(int word);
  Word Handle(const DeoptValue& deopt_value);
  // The index in the second operand, checked against the size and counted from the front.
  Word Position(Word size);
  void RequireGil() const;
  void RequireFinite(const DeoptValue& number);
  std::optional<Tag> ExpectedTag();
  bool TakesAnyObject() const;
  Word IsExpected(Word object);
  static std::pair<Word, Word> ValueOfInt(Word object);
  Word NeedsNoIdentity(Word bits, Tag tag) const;
  // Gives the bits of an int or a float as a word of number_word.h.
  static void GiveNumberWord(Word is_int, Word bits);
  bool GiveObject(Word object, bool may_be_box = true);

  // unboxed.cc
  static Item Read(Word tagged_value);
  void GiveTaggedValue(Word tagged_value);
  void GiveItem(const Item& item);
  Word Allocate(size_t fields, Word kind, Word type, Word size, Word is_wanted);
  Word NewRecord(const DeoptValue& deopt_value);
  Item ItemOf(const DeoptValue& deopt_value);
  void Put(Word tagged_value, const DeoptValue& deopt_value);
  // Whether the string and the other object are equal ASCII strings of up to 15 characters.
  Word IsSameShortText(Word text, Word object);

  // real.cc
  static PyObject* const* SmallInts();
  // Returns the real object for an operand, and fails if that is unboxed and has not escaped.
  Word Real(const DeoptValue& deopt_value);
  static void AddToCount(Word object, Word change);
  // Hands one reference to the run, which keeps it until the next collection.
  void Keep(Word object);
  void GiveReal(Word object);
  Word MayRelease(Word object) const;
  void RequireNoOriginal(const DeoptValue& number);
  Reference NewReference(const DeoptValue& deopt_value);
  void OverwriteNumber(Word old, const DeoptValue& number);
  void Overwrite(Word place, Word old, const DeoptValue& deopt_value);

  const FastPathRequest& request_;
  Operation& operation_;
  HeapPlan& plan_;
  const InputPlan& inputs_;
  ir::FastPath fast_path_;
  Word state_{fast_path_, Word::Kind::kState};

 private:
  bool has_declined_ = false;
  bool has_allocated_ = false;
  bool has_new_number_ = false;
};

template <typename Writer>
std::optional<ir::FastPath> WriteWith(void (Writer::*method)(), const FastPathRequest& request) {
  Writer writer(request);
  (writer.*method)();
  return writer.Finish();
}

// Makes an entry of `FastPaths` from a method of a class that is derived from `FastPathWriter`.
template <auto kMethod>
inline constexpr WriteFastPath kWrite =
    [](const FastPathRequest& request) { return WriteWith(kMethod, request); };

}  // namespace stillframe::objects
