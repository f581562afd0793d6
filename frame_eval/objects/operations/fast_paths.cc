// Writes the fast paths of operations on objects, which compiled code runs in line.
//
// A fast path handles the usual case of an operation as straight-line code on words (see
// `ir::FastPath`), so codegen needs to know no object's layout. Its stores happen only after all
// its requirements hold. If one fails, `ObjectRuntime` does the operation instead.
#include <algorithm>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/heap/keys.h"
#include "frame_eval/objects/operations/heap_plan.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/objects/operations/unboxed_calls.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

using heap::Sequence;
using heap::State;
using heap::Tag;
using heap::TaggedValue;
using heap::UnboxedObject;
using ir::Word;

// No kind and no version tag has this value, so an empty inline cache never matches.
constexpr int64_t kEmptyCacheWord = int64_t{1} << 40;

int64_t Number(auto enumerator) { return static_cast<int64_t>(enumerator); }

Word CountOf(Word object) { return object.Load(offsetof(UnboxedObject, mark), 4); }
Word KindOf(Word object) { return object.Load(offsetof(UnboxedObject, kind), 4); }
Word ClassOf(Word object) { return object.Load(offsetof(UnboxedObject, type)); }
Word LengthOf(Word object) { return object.Load(offsetof(UnboxedObject, size)); }

// This is thrown if the operation has no fast path.
struct NoFastPath {};

class FastPathWriter {
 public:
  FastPathWriter(Operation& operation, bool is_unboxed, HeapPlan& plan, const InputPlan& inputs)
      : operation_(operation), is_unboxed_(is_unboxed), plan_(plan), inputs_(inputs) {}

  ir::FastPath Write() {
    using enum Operation::Kind;
    const Operation::Kind kind = operation_.kind;
    if (operation_.stores_iterator || operation_.operands.values.empty()) throw NoFastPath{};
    // These work on real and unboxed objects alike, so they need only one fast path.
    if (kind == kTake || kind == kTest || kind == kAreSame || kind == kLength) {
      if (is_unboxed_ != operation_.subject.is_likely_unboxed) throw NoFastPath{};
      OnAny();
    } else if (kind == kGetVariable || kind == kSetVariable || kind == kLacksAttribute) {
      OnAttribute();
    } else if (IsTable(operation_.subject.type)) {
      OnTable();
    } else {
      is_unboxed_ ? OnUnboxedSequence() : OnRealSequence();
    }
    fast_path_.work = tuning::kWorkOfFastPath;
    return fast_path_;
  }

 private:
  struct Item {
    Word tag;
    Word bits;
  };

  const DeoptValue& Part(int number) const { return operation_.operands.deopt_values[number]; }
  const DeoptValue& Operand(int index) const { return Part(operation_.operands.values[index]); }
  Word Slot(const DeoptValue& deopt_value) {
    return {fast_path_, Word::Kind::kOperand, deopt_value.index};
  }
  Word Own(size_t word) const { return state_.Load(sizeof(State) + (word * sizeof(int64_t))); }

  Word Address(const void* object) {
    // The search cannot match a word that changes at run time, since none starts as an address.
    const auto word = std::bit_cast<int64_t>(object);
    const auto found = std::ranges::find(plan_.words, word);
    if (found != plan_.words.end()) return Own(found - plan_.words.begin());
    plan_.words.push_back(word);
    return Own(plan_.words.size() - 1);
  }

  Word Input(int input, HeapPlan::InputPart part = HeapPlan::kAddress) {
    const auto [entry, is_new] = plan_.input_words.emplace(input, plan_.words.size());
    if (is_new) plan_.words.insert(plan_.words.end(), HeapPlan::kPartCount, 0);
    return Own(entry->second + part);
  }

  Word CacheWordAt(InlineCacheWord word) {
    if (operation_.inline_cache < 0) {
      operation_.inline_cache = static_cast<int>(plan_.words.size());
      plan_.words.insert(plan_.words.end(), kInlineCacheWords, kEmptyCacheWord);
    }
    return Own(operation_.inline_cache + word);
  }

  Word Handle(const DeoptValue& deopt_value) {
    if (deopt_value.form == Form::kObject) return Slot(deopt_value);
    if (deopt_value.form == Form::kInput) return Input(deopt_value.index);
    if (deopt_value.form == Form::kConstant) return Address(deopt_value.object.get());
    throw NoFastPath{};
  }

  void RequireGil() const { state_.Load(offsetof(State, holds_gil)).Require(); }

  // Results.

  std::optional<Tag> ExpectedTag() const {
    const Guard& guard = operation_.expected;
    if (guard.kind == Guard::Kind::kBool) return Tag::kBool;
    if (guard.kind == Guard::Kind::kInt) return Tag::kInt;
    if (guard.kind == Guard::Kind::kFloat) return Tag::kFloat;
    if (guard.kind != Guard::Kind::kNumpyScalar) return std::nullopt;
    if (IsComplex(guard.array.dtype)) throw NoFastPath{};
    return heap::TagOfNumpy(guard.array.dtype);
  }

  bool TakesAnyObject() const {
    return operation_.expected.kind == Guard::Kind::kHandle && operation_.instance_of < 0;
  }

  // For an int, this tests only the class. The caller must also require that the value is small.
  Word IsExpected(Word object) {
    const Guard& guard = operation_.expected;
    if (operation_.same_as >= 0) return object.Is(Input(operation_.same_as));
    if (operation_.instance_of >= 0) return ClassOf(object).Is(Input(operation_.instance_of));
    if (guard.kind == Guard::Kind::kIdentity) return object.Is(Address(guard.object.get()));
    if (const std::optional<Tag> tag = ExpectedTag())
      return ClassOf(object).Is(Address(TypeOf(*tag)));
    if (guard.kind != Guard::Kind::kOther ||
        (guard.type != &PyUnicode_Type && !IsPlainContainer(guard.type)))
      throw NoFastPath{};
    const Word has_class = ClassOf(object).Is(Address(guard.type));
    // A bare `object` is too short to have a length, so the state is read if the class is wrong.
    return guard.length < 0
               ? has_class
               : has_class & LengthOf(has_class.Choose(object, state_)).Is(guard.length);
  }

  // For an int or a bool, real or in a box, returns whether it can be read in line, and its value.
  static std::pair<Word, Word> ValueOfInt(Word object) {
    const auto [is_small, value] = cpython::ValueOfSmallInt(object);
    const Word is_box = KindOf(object).IsLess(0);
    return {is_box | is_small, is_box.Choose(LengthOf(object), value)};
  }

  // A NaN and the first infinity have to take the slow path; see `ObjectRuntime::Deliver`.
  Word NeedsNoIdentity(Word bits, Tag tag) const {
    const DType dtype = heap::DTypeOf(tag);
    const Word magnitude = bits & (INT64_MAX >> (64 - (8 * SizeOf(dtype))));
    if (tag != Tag::kFloat) return magnitude.IsLess(BitsOfInfinity(dtype) + 1);
    return magnitude.IsLess(state_.Load(offsetof(State, has_seen_infinity)) +
                            BitsOfInfinity(dtype));
  }

  // Checks an object and gives it as the result. Returns whether compiled code gets an address that
  // the caller must keep alive.
  bool GiveObject(Word object) {
    if (!TakesAnyObject()) IsExpected(object).Require();
    const std::optional<Tag> tag = ExpectedTag();
    if (!tag.has_value()) {
      object.Give();
      return operation_.same_as < 0 && operation_.expected.kind != Guard::Kind::kIdentity;
    }
    if (*tag == Tag::kInt || *tag == Tag::kBool) {
      const auto [is_read, value] = ValueOfInt(object);
      is_read.Require();
      value.Give();
      return false;
    }
    const Word bits = object.Load(sizeof(PyObject), SizeOf(heap::DTypeOf(*tag)));
    if (IsFloat(heap::DTypeOf(*tag))) NeedsNoIdentity(bits, *tag).Require();
    bits.Give();
    return false;
  }

  // An immortal object has a negative count, which is left as it is.
  static void AddToCount(Word object, Word change) {
    const Word count = CountOf(object);
    object.Store(offsetof(UnboxedObject, mark), count + count.IsLess(0).Choose(0, change), 4);
  }

  void GiveReal(Word object) {
    if (!GiveObject(object)) return;
    const Word loan = state_.Load(offsetof(State, next_reference));
    loan.IsNot(state_.Load(offsetof(State, end_of_references))).Require();
    AddToCount(object, loan.Beside(1));
    loan.Store(0, object);
    state_.Store(offsetof(State, next_reference), loan + sizeof(PyObject*));
  }

  static Item Read(Word tagged_value) {
    return {tagged_value.Load(offsetof(TaggedValue, tag), 1),
            tagged_value.Load(offsetof(TaggedValue, bits))};
  }

  void GiveTaggedValue(Word tagged_value) { GiveItem(Read(tagged_value)); }

  void GiveItem(const Item& item) {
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

  // Operands.

  // Takes a record from its free list. If `is_wanted` is false at run time, the record stays free.
  // A fast path can allocate only once, since its loads do not see its stores.
  Word Allocate(size_t fields, Word kind, Word type, Word size, Word is_wanted) {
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

  Word NewRecord(const DeoptValue& deopt_value) {
    const auto fields = FieldValues(deopt_value);
    const bool is_plain = deopt_value.form == Form::kTuple && !deopt_value.is_named;
    if ((!is_plain && deopt_value.shape < 0) || fields.size() > 2 * tuning::kLongestRecord)
      throw NoFastPath{};
    const Word record =
        Allocate(fields.size(),
                 state_.Beside(Number(is_plain ? heap::Kind::kTuple
                                               : heap::Kind::kShaped + deopt_value.shape)),
                 is_plain ? Address(&PyTuple_Type) : Handle(Part(deopt_value.items[0])),
                 state_.Beside(std::ssize(fields)), state_.Beside(1));
    for (size_t i = 0; i < fields.size(); ++i)
      Put(record + (sizeof(UnboxedObject) + (i * sizeof(TaggedValue))), Part(fields[i]));
    return record;
  }

  void RequireFinite(const DeoptValue& number) {
    (Slot(number) & INT64_MAX).IsLess(BitsOfInfinity(DType::kFloat64)).Require();
  }

  Item ItemOf(const DeoptValue& deopt_value) {
    const auto tagged = [](Tag tag, Word bits) { return Item{bits.Beside(Number(tag)), bits}; };
    if (deopt_value.form == Form::kInput)
      return {Input(deopt_value.index, HeapPlan::kTag), Input(deopt_value.index, HeapPlan::kBits)};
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

  void Put(Word tagged_value, const DeoptValue& deopt_value) {
    const Item item = ItemOf(deopt_value);
    // Only the slow path takes the reference that keeps a stored string from growing.
    if (plan_.grows_strings && deopt_value.form == Form::kObject)
      ClassOf(item.bits).IsNot(Address(&PyUnicode_Type)).Require();
    tagged_value.Store(offsetof(TaggedValue, bits), item.bits);
    tagged_value.Store(offsetof(TaggedValue, tag), item.tag, 1);
  }

  // Handles the cases of `ObjectRuntime::Overwrite` in which no object is made and none dies.
  void Overwrite(Word place, Word old, const DeoptValue& deopt_value) {
    const bool is_python = deopt_value.form == Form::kPythonScalar;
    if ((is_python || deopt_value.form == Form::kNumpyScalar) &&
        deopt_value.dtype == DType::kFloat64) {
      const Item item = ItemOf(deopt_value);
      const Tag tag = is_python ? Tag::kFloat : heap::TagOfNumpy(deopt_value.dtype);
      (CountOf(old).Is(1) & ClassOf(old).Is(Address(TypeOf(tag)))).Require();
      if (is_python && deopt_value.may_be_loaded) RequireFinite(deopt_value);
      return old.Store(sizeof(PyObject), item.bits);
    }
    const Word value = is_python && deopt_value.dtype == DType::kBool
                           ? Slot(deopt_value).Choose(Address(Py_True), Address(Py_False))
                           : Handle(deopt_value);
    (KindOf(value).IsAtLeast(0) & CountOf(old).IsNot(1)).Require();
    const Word change = value.IsNot(old);
    // The run's own references could hide that this is the program's last one. So the old value
    // must be an atom (see `IsAtom`), unless it stays in place or nothing has a finaliser.
    const Word type = ClassOf(old);
    const Word is_atom = (type.Load(offsetof(PyTypeObject, tp_flags)) &
                          int64_t{Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HEAPTYPE})
                             .Is(0) &
                         type.Load(offsetof(PyTypeObject, tp_weaklistoffset)).Is(0);
    (is_atom | change.Is(0) | state_.Load(offsetof(State, may_release_anything)).IsNot(0))
        .Require();
    AddToCount(value, change);
    AddToCount(old, change * -1);
    place.Store(0, value);
  }

  // Operations.

  void OnAny() {
    const DeoptValue& deopt_value = Operand(0);
    if (operation_.kind == Operation::Kind::kTake && deopt_value.form != Form::kObject) {
      if (deopt_value.form != Form::kTuple && deopt_value.form != Form::kInstance)
        throw NoFastPath{};
      return NewRecord(deopt_value).Give();
    }
    const Word object = Handle(deopt_value);
    if (operation_.kind == Operation::Kind::kTake) {
      GiveObject(object);
    } else if (operation_.kind == Operation::Kind::kTest) {
      const Word holds = IsExpected(object);
      if (operation_.expected.kind == Guard::Kind::kInt)
        (holds.Is(0) | ValueOfInt(holds.Choose(object, state_)).first).Require();
      holds.Give();
    } else if (operation_.kind == Operation::Kind::kAreSame) {
      const Word other = Handle(Operand(1));
      const auto is_unique = [](Word any) {
        return KindOf(any).IsAtLeast(Number(heap::Kind::kList));
      };
      (is_unique(object) & is_unique(other)).Require();
      object.Is(other).Give();
    } else {
      const PyTypeObject* type = operation_.subject.type;
      if (IsTable(type)) {
        KindOf(object).IsLess(0).Require();
      } else if (type != &PyList_Type && type != &PyTuple_Type && type != DequeType()) {
        throw NoFastPath{};
      }
      KindOf(object).IsNot(Number(heap::Kind::kEscaped)).Require();
      LengthOf(object).Give();
    }
  }

  Word Position(Word sequence) {
    const DeoptValue& deopt_value = Operand(1);
    if (deopt_value.form != Form::kPythonScalar || deopt_value.dtype != DType::kInt64)
      throw NoFastPath{};
    const Word size = LengthOf(sequence);
    const Word position = Slot(deopt_value) + Slot(deopt_value).IsLess(0).Choose(size, 0);
    position.IsBelow(size).Require();
    return position;
  }

  std::string_view NameOfCall() const {
    return operation_.unboxed_call != nullptr ? operation_.unboxed_call->name : "";
  }

  // A key is an integer, a string, or a short tuple of them.
  Word HashOfKey(const DeoptValue& key, bool is_field = false) {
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

  // Compares tags and bits only, so it misses an equal number of another class, or an equal string
  // at another address. The slow path handles those.
  Word IsKey(Word tagged_value, const DeoptValue& key) {
    const auto [tag, bits] = Read(tagged_value);
    if (key.form != Form::kTuple) {
      const Item wanted = ItemOf(key);
      return tag.Is(wanted.tag) & bits.Is(wanted.bits);
    }
    // Loads from a value that is not a tuple go to the state instead. That is long enough to be
    // read safely, and does not look like an unboxed object.
    const Word object = tag.Is(Number(Tag::kObject)).Choose(bits, state_);
    const Word is_tuple = KindOf(object).Is(Number(heap::Kind::kTuple));
    Word matches = is_tuple & LengthOf(is_tuple.Choose(object, state_)).Is(std::ssize(key.items));
    const Word fields = matches.Choose(object, state_) + sizeof(UnboxedObject);
    for (size_t i = 0; i < key.items.size(); ++i)
      matches = matches & IsKey(fields + (i * sizeof(TaggedValue)), Part(key.items[i]));
    return matches;
  }

  // Handles a look-up whose first probe finds either the key or an empty bucket.
  void OnTable() {
    using heap::Table;
    const std::string_view name = NameOfCall();
    const bool sets = operation_.kind == Operation::Kind::kSetEntry;
    const bool may_lack = name == "contains" || name == "dict.get";
    const bool must_find = sets || operation_.kind == Operation::Kind::kGetEntry ||
                           name == "set.add" || name == "dict.setdefault";
    if (!is_unboxed_ || (!may_lack && !must_find)) throw NoFastPath{};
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
    if (operation_.operands.values.size() > 2 && Operand(2).form == Form::kTuple)
      throw NoFastPath{};
    const Item otherwise = operation_.operands.values.size() > 2
                               ? ItemOf(Operand(2))
                               : Item{state_.Beside(Number(Tag::kObject)), Address(Py_None)};
    const Item found = Read(value);
    GiveItem(
        {is_empty.Choose(otherwise.tag, found.tag), is_empty.Choose(otherwise.bits, found.bits)});
  }

  void OnUnboxedSequence() {
    const Word self = Handle(Operand(0));
    const PyTypeObject* type = operation_.subject.type;
    if (type == &PyTuple_Type && operation_.kind == Operation::Kind::kGetElement) {
      KindOf(self).IsLess(0).Require();
      return GiveTaggedValue(self + (Position(self) * sizeof(TaggedValue)) + sizeof(UnboxedObject));
    }
    if (type != &PyList_Type && type != DequeType()) throw NoFastPath{};
    const bool is_deque = type == DequeType();
    KindOf(self).Is(Number(is_deque ? heap::Kind::kDeque : heap::Kind::kList)).Require();
    const Word items = self.Load(offsetof(Sequence, items));
    const std::string_view name = NameOfCall();
    if (operation_.kind == Operation::Kind::kGetElement || (is_deque && name == "getitem"))
      return GiveTaggedValue(items + (Position(self) * sizeof(TaggedValue)));
    if (operation_.kind == Operation::Kind::kSetElement)
      return Put(items + (Position(self) * sizeof(TaggedValue)), Operand(2));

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
      const Word is_full =
          is_deque ? size.Is(self.Load(offsetof(Sequence, limit))) : size.Beside(0);
      if (is_deque) drop_first(is_full);
      return self.Store(offsetof(UnboxedObject, size), size + is_full.Is(0));
    }
    const bool is_left = name == "deque.popleft";
    if ((!is_left && !name.ends_with(".pop")) || operation_.operands.values.size() > 1)
      throw NoFastPath{};
    size.Require();
    GiveTaggedValue(is_left ? items : items + ((size + -1) * sizeof(TaggedValue)));
    if (is_left) drop_first(size.Beside(1));
    self.Store(offsetof(UnboxedObject, size), size + -1);
  }

  void OnRealSequence() {
    const bool sets = operation_.kind == Operation::Kind::kSetElement;
    if ((!sets && operation_.kind != Operation::Kind::kGetElement) ||
        (sets && inputs_.hoisted_lists.size() > tuning::kMostHoistedLists))
      throw NoFastPath{};
    const Word self = Handle(Operand(0));
    RequireGil();
    if (Operand(0).form == Form::kObject) KindOf(self).IsAtLeast(0).Require();
    const PyTypeObject* type = operation_.subject.type;
    if (type != &PyList_Type && type != &PyTuple_Type) throw NoFastPath{};
    const Word place = (type == &PyList_Type ? self.Load(offsetof(PyListObject, ob_item))
                                             : self + offsetof(PyTupleObject, ob_item)) +
                       (Position(self) * sizeof(PyObject*));
    if (!sets) return GiveReal(place.Load(0));
    for (const int hoisted : inputs_.hoisted_lists) self.IsNot(Input(hoisted)).Require();
    Overwrite(place, place.Load(0), Operand(2));
  }

  void OnAttribute() {
    if (operation_.holder != Holder::Kind::kAttributes) throw NoFastPath{};
    const Word self = Handle(Operand(0));
    const bool gets = operation_.kind == Operation::Kind::kGetVariable;
    const bool tests = operation_.kind == Operation::Kind::kLacksAttribute;
    if (is_unboxed_) {
      KindOf(self).Is(CacheWordAt(kUnboxedKind)).Require();
      if (tests) return;
      const Word tagged_value = self + CacheWordAt(kUnboxedOffset);
      return gets ? GiveTaggedValue(tagged_value) : Put(tagged_value, Operand(1));
    }
    RequireGil();
    (KindOf(self).IsAtLeast(0) &
     ClassOf(self).Load(offsetof(PyTypeObject, tp_version_tag), 4).Is(CacheWordAt(kVersion)))
        .Require();
    const bool has_no_dict = operation_.subject.has_no_dict;
    const Word values = has_no_dict ? self : cpython::InlineValuesOf(self);
    if (tests) {
      if (!has_no_dict) CacheWordAt(kOffset).Load(0).Is(CacheWordAt(kNameCount)).Require();
      return;
    }
    if (operation_.subject.type == &PyTuple_Type) {
      CacheWordAt(kOffset)
          .IsLess((LengthOf(self) * sizeof(PyObject*)) + offsetof(PyTupleObject, ob_item))
          .Require();
    }
    const Word place = values + CacheWordAt(kOffset);
    const Word old = place.Load(0);
    old.Require();
    gets ? GiveReal(old) : Overwrite(place, old, Operand(1));
  }

  Operation& operation_;
  bool is_unboxed_;
  HeapPlan& plan_;
  const InputPlan& inputs_;
  ir::FastPath fast_path_;
  Word state_{fast_path_, Word::Kind::kState};
  bool has_allocated_ = false;
};

}  // namespace

std::optional<ir::FastPath> FastPathFor(Operation& operation, bool is_unboxed, HeapPlan& plan,
                                        const InputPlan& inputs) {
  try {
    return FastPathWriter(operation, is_unboxed, plan, inputs).Write();
  } catch (const NoFastPath&) {
    return std::nullopt;
  }
}

}  // namespace stillframe::objects
