// Writes the fast paths of operations on objects, which compiled code tries before the host.
//
// A fast path handles one usual case of an operation as straight-line code on words (see
// `ir::FastPath`), so codegen needs to know no object's layout. Its stores happen only after all
// its requirements hold, and its loads do not see them. The methods of the writer are spread over
// the files that are named below.
#pragma once

#include <optional>

#include "frame_eval/objects/operations/heap_plan.h"

namespace stillframe::objects {

// One of the cases that an operation may have a fast path for.
struct FastCase {
  bool is_unboxed = false;  // This is about the subject, as is the next.
  bool has_dict = false;
  // The operation stores a number in a real object, and does not just overwrite the old number.
  bool has_new_number = false;
  bool has_new_key = false;  // It adds an entry to an unboxed dict or set.
};

class FastPathWriter {
 public:
  // Returns nothing if the operation has no fast path for the case.
  static std::optional<ir::FastPath> Write(Operation& operation, FastCase which, HeapPlan& plan,
                                           const InputPlan& inputs);
  // The first words of every `HeapPlan`. A fast path finds them without a site constant.
  static std::array<int64_t, 6> CommonAddresses();

 private:
  using Word = ir::Word;
  using Tag = heap::Tag;

  struct NoFastPath {};  // Any method may throw it.
  struct Item {
    Word tag;
    Word bits;
  };
  // A real object for a container to hold, and what its reference count has to grow by.
  struct Reference {
    Word object;
    Word added;
  };

  FastPathWriter(Operation& operation, FastCase which, HeapPlan& plan, const InputPlan& inputs)
      : operation_(operation), case_(which), plan_(plan), inputs_(inputs) {}

  static int64_t Number(auto enumerator) { return static_cast<int64_t>(enumerator); }
  static Word CountOf(Word object) { return object.Load(offsetof(heap::UnboxedObject, mark), 4); }
  static Word KindOf(Word object) { return object.Load(offsetof(heap::UnboxedObject, kind), 4); }
  static Word ClassOf(Word object) { return object.Load(offsetof(heap::UnboxedObject, type)); }
  static Word LengthOf(Word object) { return object.Load(offsetof(heap::UnboxedObject, size)); }

  const DeoptValue& Part(int number) const { return operation_.operands.deopt_values[number]; }
  const DeoptValue& Operand(int index) const { return Part(operation_.operands.values[index]); }
  size_t operand_count() const { return operation_.operands.values.size(); }
  Word Slot(const DeoptValue& deopt_value) {
    return {fast_path_, Word::Kind::kOperand, deopt_value.index};
  }

  // writer.cc
  void Dispatch();
  void OnAny();
  // These four load words of the `HeapPlan`.
  Word Own(size_t first, size_t part = 0);
  Word Address(const void* object);
  Word Input(int input, HeapPlan::InputPart part = HeapPlan::kAddress);
  Word CacheWordAt(int word);
  Word Handle(const DeoptValue& deopt_value);
  // The index in the second operand, checked against the size and counted from the front.
  Word Position(Word size);
  std::string_view NameOfCall() const;
  void RequireGil() const;
  void RequireFinite(const DeoptValue& number);
  std::optional<Tag> ExpectedTag() const;
  bool TakesAnyObject() const;
  Word IsExpected(Word object);
  static std::pair<Word, Word> ValueOfInt(Word object);
  Word NeedsNoIdentity(Word bits, Tag tag) const;
  bool GiveObject(Word object, bool may_be_box = true);

  // unboxed.cc
  static Item Read(Word tagged_value);
  void GiveTaggedValue(Word tagged_value);
  void GiveItem(const Item& item);
  Word Allocate(size_t fields, Word kind, Word type, Word size, Word is_wanted);
  Word NewRecord(const DeoptValue& deopt_value);
  Item ItemOf(const DeoptValue& deopt_value);
  void Put(Word tagged_value, const DeoptValue& deopt_value);
  Word HashOfKey(const DeoptValue& key, bool is_field = false);
  Word IsKey(Word tagged_value, const DeoptValue& key, bool is_field = false);
  void OnTable();
  void AddToTable();
  void OnUnboxedSequence();
  void OnUnboxedAttribute();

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
  void OnRealSequence();
  Word PlaceInDict(Word dict);
  void OnRealAttribute();
  void OnVariable();

  // real_tables.cc
  void RequirePermission(Word dict, bool has_string_key, bool changes);
  void OnRealTable();
  Word DefaultOfLookUp();

  // packed.cc
  void OnPackedSequence();
  // Requires that the operand is a string of ASCII characters, and returns it.
  Word Ascii(const DeoptValue& deopt_value);
  // Whether the string and the other object are equal ASCII strings of up to 15 characters.
  Word IsSameShortText(Word text, Word object);
  void OnString();

  Operation& operation_;
  FastCase case_;
  HeapPlan& plan_;
  const InputPlan& inputs_;
  ir::FastPath fast_path_;
  Word state_{fast_path_, Word::Kind::kState};
  bool has_allocated_ = false;
  bool has_new_number_ = false;
};

}  // namespace stillframe::objects
