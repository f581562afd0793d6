// Writes the fast paths that make, read and change unboxed objects.
#include "frame_eval/objects/heap/keys.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
#include "frame_eval/objects/operations/plain.h"
#include "runtime/tuning.h"

namespace stillframe::objects {

using heap::Sequence;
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
  const std::optional<Tag> expected = ExpectedTag();
  tag.Is(Number(expected.value_or(Tag::kObject))).Require();
  if (expected.has_value()) return bits.Give();
  GiveObject(bits);
}

// Takes a record from its free list. If `is_wanted` is false at run time, the record stays free.
// A fast path can allocate only once.
Word FastPathWriter::Allocate(size_t fields, Word kind, Word type, Word size, Word is_wanted) {
  if (std::exchange(has_allocated_, true)) throw NoFastPath{};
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
  if ((!is_plain && deopt_value.shape < 0) || fields.size() > 2 * tuning::kLongestRecord)
    throw NoFastPath{};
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
  if (IsComplex(deopt_value.dtype)) throw NoFastPath{};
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

// A key is an integer, a string, or a short tuple of them.
Word FastPathWriter::HashOfKey(const DeoptValue& key, bool is_field) {
  if (key.form == Form::kTuple && !key.is_named && !is_field &&
      key.items.size() <= tuning::kLongestKeyInFastPath) {
    Word hash = state_.Beside(std::ssize(key.items));
    for (const int field : key.items)
      hash = heap::HashWithField(hash, HashOfKey(Part(field), true));
    return hash;
  }
  if (key.form == Form::kPythonScalar || key.form == Form::kNumpyScalar) {
    if (key.dtype != DType::kInt64) throw NoFastPath{};
    return heap::HashOfBits(Slot(key));
  }
  const Word text = Handle(key);
  ClassOf(text).Is(Address(&PyUnicode_Type)).Require();
  const Word hash = text.Load(offsetof(PyASCIIObject, hash));
  hash.IsNot(-1).Require();
  return heap::HashOfBits(hash);
}

// It misses an equal number of another class, and an equal string at another address unless that is
// the whole key, and short. The slow path handles those.
Word FastPathWriter::IsKey(Word tagged_value, const DeoptValue& key, bool is_field) {
  const auto [tag, bits] = Read(tagged_value);
  if (key.form != Form::kTuple) {
    const Item wanted = ItemOf(key);
    const Word has_tag = tag.Is(wanted.tag);
    if (is_field || !IsRealObject(key.form)) return has_tag & bits.Is(wanted.bits);
    // `HashOfKey` has required a string.
    return has_tag &
           (bits.Is(wanted.bits) | IsSameShortText(Handle(key), has_tag.Choose(bits, Handle(key))));
  }
  // Loads from a value that is not a tuple go to the state instead. That is long enough to be
  // read safely, and does not look like an unboxed object.
  const Word object = tag.Is(Number(Tag::kObject)).Choose(bits, state_);
  const Word is_tuple = KindOf(object).Is(Number(heap::Kind::kTuple));
  Word matches = is_tuple & LengthOf(is_tuple.Choose(object, state_)).Is(std::ssize(key.items));
  const Word fields = matches.Choose(object, state_) + sizeof(UnboxedObject);
  for (size_t i = 0; i < key.items.size(); ++i)
    matches = matches & IsKey(fields + (i * sizeof(TaggedValue)), Part(key.items[i]), true);
  return matches;
}

// Handles a look-up whose first probe finds either the key or an empty bucket.
void FastPathWriter::OnTable() {
  using heap::Table;
  const std::string_view name = NameOfCall();
  const bool sets = operation_.kind == Operation::Kind::kSetEntry;
  const bool may_lack = name == "contains" || name == "dict.get";
  const bool must_find = sets || operation_.kind == Operation::Kind::kGetEntry ||
                         name == "set.add" || name == "dict.setdefault";
  if (!may_lack && !must_find) throw NoFastPath{};
  const Word self = Handle(Operand(0));
  const bool is_set = operation_.subject.type == &PySet_Type;
  KindOf(self).Is(Number(is_set ? heap::Kind::kSet : heap::Kind::kDict)).Require();
  const Word places = self.Load(offsetof(Table, capacity), 4) * 2;
  places.Require();
  const Word entries = self.Load(offsetof(Table, entries));
  const Word place = HashOfKey(Operand(1)) & (places + -1);
  const Word number = (entries + ((place + (places * -1)) * sizeof(int32_t))).Load(0, 4);
  const Word is_empty = number.Is(0);
  if (must_find) number.Require();
  // For an empty bucket the first entry is read, which is sure to be initialised.
  const Word entry = entries + ((must_find ? number + -1 : is_empty.Choose(0, number + -1)) *
                                sizeof(Table::Entry));
  const Word is_there = IsKey(entry + offsetof(Table::Entry, key), Operand(1));
  (must_find ? is_there : is_empty | is_there).Require();
  self.Store(offsetof(Table, lookups), self.Load(offsetof(Table, lookups)) + 1);
  const Word value = entry + offsetof(Table::Entry, value);
  if (sets) return Put(value, Operand(2));
  if (must_find) return GiveTaggedValue(value);
  if (name == "contains") return is_empty.Is(0).Give();
  // A new tuple as the default could not be checked, since it is written only after all loads.
  if (operand_count() > 2 && Operand(2).form == Form::kTuple) throw NoFastPath{};
  const Item otherwise = operand_count() > 2
                             ? ItemOf(Operand(2))
                             : Item{state_.Beside(Number(Tag::kObject)), Address(Py_None)};
  const Item found = Read(value);
  GiveItem(
      {is_empty.Choose(otherwise.tag, found.tag), is_empty.Choose(otherwise.bits, found.bits)});
}

// Handles a key whose first bucket is empty, or has another hash and is followed by an empty one.
void FastPathWriter::AddToTable() {
  using heap::Table;
  const Word self = Handle(Operand(0));
  const bool is_set = operation_.subject.type == &PySet_Type;
  KindOf(self).Is(Number(is_set ? heap::Kind::kSet : heap::Kind::kDict)).Require();
  const Word used = self.Load(offsetof(Table, used), 4);
  const Word capacity = self.Load(offsetof(Table, capacity), 4);
  (used.IsLess(capacity) & self.Load(offsetof(Table, cursors)).Is(0)).Require();
  const Word entries = self.Load(offsetof(Table, entries));
  const Word hash = HashOfKey(Operand(1));
  const auto bucket_at = [&](Word place) {
    return entries + (((place & ((capacity * 2) + -1)) + (capacity * -2)) * sizeof(int32_t));
  };
  const Word first = bucket_at(hash).Load(0, 4);
  const Word is_taken = first.IsNot(0);
  const Word other = entries + (is_taken.Choose(first + -1, 0) * sizeof(Table::Entry));
  const Word differs = ((other.Load(offsetof(Table::Entry, hash), 4) ^ hash) & UINT32_MAX).IsNot(0);
  const Word bucket = bucket_at(hash + is_taken);
  (bucket.Load(0, 4).Is(0) & (is_taken.Is(0) | differs)).Require();

  const Word entry = entries + (used * sizeof(Table::Entry));
  Put(entry + offsetof(Table::Entry, key), Operand(1));
  const DeoptValue none = {.form = Form::kConstant, .object = PyRef::Borrow(Py_None)};
  Put(entry + offsetof(Table::Entry, value), is_set ? none : Operand(2));
  entry.Store(offsetof(Table::Entry, hash), hash, 4);
  bucket.Store(0, used + 1, 4);
  self.Store(offsetof(Table, used), used + 1, 4);
  self.Store(offsetof(UnboxedObject, size), LengthOf(self) + 1);
  self.Store(offsetof(Table, lookups), self.Load(offsetof(Table, lookups)) + 1);
}

void FastPathWriter::OnUnboxedSequence() {
  const Word self = Handle(Operand(0));
  const PyTypeObject* type = operation_.subject.type;
  if (type == &PyTuple_Type && operation_.kind == Operation::Kind::kGetElement) {
    KindOf(self).IsLess(0).Require();
    return GiveTaggedValue(self + (Position(LengthOf(self)) * sizeof(TaggedValue)) +
                           sizeof(UnboxedObject));
  }
  if (type != &PyList_Type && type != DequeType()) throw NoFastPath{};
  const bool is_deque = type == DequeType();
  KindOf(self).Is(Number(is_deque ? heap::Kind::kDeque : heap::Kind::kList)).Require();
  const Word items = self.Load(offsetof(Sequence, items));
  const std::string_view name = NameOfCall();
  if (operation_.kind == Operation::Kind::kGetElement || (is_deque && name == "getitem"))
    return GiveTaggedValue(items + (Position(LengthOf(self)) * sizeof(TaggedValue)));
  if (operation_.kind == Operation::Kind::kSetElement)
    return Put(items + (Position(LengthOf(self)) * sizeof(TaggedValue)), Operand(2));

  if (is_deque) self.Load(offsetof(Sequence, cursors)).Is(0).Require();
  const Word size = LengthOf(self);
  const Word room = self.Load(offsetof(Sequence, room));
  const auto drop_first = [&](Word count) {
    self.Store(offsetof(Sequence, items), items + (count * sizeof(TaggedValue)));
    self.Store(offsetof(Sequence, room), room + (count * -1));
  };
  if (operation_.kind == Operation::Kind::kAppend || name == "deque.append") {
    size.IsLess(room).Require();
    Put(items + (size * sizeof(TaggedValue)), Operand(1));
    const Word is_full = is_deque ? size.Is(self.Load(offsetof(Sequence, limit))) : size.Beside(0);
    if (is_deque) drop_first(is_full);
    return self.Store(offsetof(UnboxedObject, size), size + is_full.Is(0));
  }
  const bool is_left = name == "deque.popleft";
  if ((!is_left && !name.ends_with(".pop")) || operand_count() > 1) throw NoFastPath{};
  size.Require();
  GiveTaggedValue(is_left ? items : items + ((size + -1) * sizeof(TaggedValue)));
  if (is_left) drop_first(size.Beside(1));
  self.Store(offsetof(UnboxedObject, size), size + -1);
}

void FastPathWriter::OnUnboxedAttribute() {
  const Word self = Handle(Operand(0));
  KindOf(self).Is(CacheWordAt(kUnboxedKind)).Require();
  if (operation_.kind == Operation::Kind::kLacksAttribute) return;
  const Word tagged_value = self + CacheWordAt(kUnboxedOffset);
  operation_.kind == Operation::Kind::kGetVariable ? GiveTaggedValue(tagged_value)
                                                   : Put(tagged_value, Operand(1));
}

}  // namespace stillframe::objects
