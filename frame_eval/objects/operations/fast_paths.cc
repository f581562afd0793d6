// The usual cases of operations on objects, which compiled code has in line.
#include <algorithm>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/heap/keys.h"
#include "frame_eval/objects/operations/heap_plan.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/objects/operations/unboxed_calls.h"

namespace stillframe::objects {
namespace {

using ir::Word;
using store::Cell;
using store::Native;
using store::Sequence;
using store::State;
using store::Tag;

constexpr size_t kMostFrozenLists = 4;
constexpr size_t kLongestKey = 3;
// The work for each nanosecond that the code before it has saved; see `kWorkPerSaving`.
constexpr int64_t kWorkPerNanosecond = 30;
// Neither a kind nor a version.
constexpr int64_t kNoHint = int64_t{1} << 40;

int64_t Number(auto enumerator) { return static_cast<int64_t>(enumerator); }

Word CountOf(Word object) { return object.Load(offsetof(Native, mark), 4); }
Word KindOf(Word object) { return object.Load(offsetof(Native, kind), 4); }
Word ClassOf(Word object) { return object.Load(offsetof(Native, type)); }
Word LengthOf(Word object) { return object.Load(offsetof(Native, size)); }

// Thrown where the operation has no shortcut.
struct NoShortcut {};

class ShortcutWriter {
 public:
  ShortcutWriter(Operation& operation, bool is_native, NativePlan& plan, const InputPlan& inputs)
      : operation_(operation), is_native_(is_native), plan_(plan), inputs_(inputs) {}

  ir::Shortcut Write() {
    using enum Operation::Kind;
    const Operation::Kind kind = operation_.kind;
    if (operation_.stores_iterator || operation_.operands.values.empty()) throw NoShortcut{};
    // These take either, and so are written once.
    if (kind == kTake || kind == kTest || kind == kAreSame || kind == kLength) {
      if (is_native_ != operation_.subject.is_likely_native) throw NoShortcut{};
      OnAny();
    } else if (kind == kGetVariable || kind == kSetVariable || kind == kLacksAttribute) {
      OnAttribute();
    } else if (IsTable(operation_.subject.type)) {
      OnTable();
    } else {
      is_native_ ? OnNativeSequence() : OnRealSequence();
    }
    shortcut_.work = operation_.saving * kWorkPerNanosecond;
    return shortcut_;
  }

 private:
  struct Item {
    Word tag;
    Word bits;
  };

  const Recipe& Part(int number) const { return operation_.operands.recipes[number]; }
  const Recipe& Operand(int index) const { return Part(operation_.operands.values[index]); }
  Word Slot(const Recipe& recipe) { return {shortcut_, Word::Kind::kOperand, recipe.index}; }
  Word Own(size_t word) const { return state_.Load(sizeof(State) + (word * sizeof(int64_t))); }

  Word Address(const void* object) {
    // Those that change have other values at first.
    const auto word = std::bit_cast<int64_t>(object);
    const auto found = std::ranges::find(plan_.words, word);
    if (found != plan_.words.end()) return Own(found - plan_.words.begin());
    plan_.words.push_back(word);
    return Own(plan_.words.size() - 1);
  }

  Word Input(int input, NativePlan::InputPart part = NativePlan::kAddress) {
    const auto [entry, is_new] = plan_.input_words.emplace(input, plan_.words.size());
    if (is_new) plan_.words.insert(plan_.words.end(), NativePlan::kPartCount, 0);
    return Own(entry->second + part);
  }

  Word HintAt(Hint hint) {
    if (operation_.hints < 0) {
      operation_.hints = static_cast<int>(plan_.words.size());
      plan_.words.insert(plan_.words.end(), kHintCount, kNoHint);
    }
    return Own(operation_.hints + hint);
  }

  Word Handle(const Recipe& recipe) {
    if (recipe.form == Form::kObject) return Slot(recipe);
    if (recipe.form == Form::kInput) return Input(recipe.index);
    if (recipe.form == Form::kConstant) return Address(recipe.object.get());
    throw NoShortcut{};
  }

  void RequireGil() const { state_.Load(offsetof(State, holds_gil)).Require(); }

  // Results.

  std::optional<Tag> ExpectedTag() const {
    const Guard& guard = operation_.expected;
    if (guard.kind == Guard::Kind::kBool) return Tag::kBool;
    if (guard.kind == Guard::Kind::kInt) return Tag::kInt;
    if (guard.kind == Guard::Kind::kFloat) return Tag::kFloat;
    if (guard.kind != Guard::Kind::kNumpyScalar) return std::nullopt;
    if (IsComplex(guard.array.dtype)) throw NoShortcut{};
    return store::TagOfNumpy(guard.array.dtype);
  }

  bool TakesAnyObject() const {
    return operation_.expected.kind == Guard::Kind::kHandle && operation_.instance_of < 0;
  }

  // For an int, that it is small has to be required apart.
  Word IsExpected(Word object) {
    const Guard& guard = operation_.expected;
    if (operation_.same_as >= 0) return object.Is(Input(operation_.same_as));
    if (operation_.instance_of >= 0) return ClassOf(object).Is(Input(operation_.instance_of));
    if (guard.kind == Guard::Kind::kIdentity) return object.Is(Address(guard.object.get()));
    if (const std::optional<Tag> tag = ExpectedTag())
      return ClassOf(object).Is(Address(TypeOf(*tag)));
    if (guard.kind != Guard::Kind::kOther ||
        (guard.type != &PyUnicode_Type && !IsPlainContainer(guard.type)))
      throw NoShortcut{};
    const Word has_class = ClassOf(object).Is(Address(guard.type));
    // A plain `object` ends before the length.
    return guard.length < 0
               ? has_class
               : has_class & LengthOf(has_class.Choose(object, state_)).Is(guard.length);
  }

  // Whether an int or a bool, boxed or real, has a value that is quickly read, and that.
  static std::pair<Word, Word> ValueOfInt(Word object) {
    const auto [is_small, value] = cpython::ValueOfSmallInt(object);
    const Word is_box = KindOf(object).IsLess(0);
    return {is_box | is_small, is_box.Choose(LengthOf(object), value)};
  }

  // The host has to see a NaN, and the first infinity; see `Workspace::KeepSentinel`.
  Word NeedsNoIdentity(Word bits, Tag tag) const {
    const DType dtype = store::DTypeOf(tag);
    const Word magnitude = bits & (INT64_MAX >> (64 - (8 * SizeOf(dtype))));
    if (tag != Tag::kFloat) return magnitude.IsLess(BitsOfInfinity(dtype) + 1);
    return magnitude.IsLess(state_.Load(offsetof(State, has_seen_infinity)) +
                            BitsOfInfinity(dtype));
  }

  // Returns whether the result is the object itself.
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
    const Word bits = object.Load(sizeof(PyObject), SizeOf(store::DTypeOf(*tag)));
    if (IsFloat(store::DTypeOf(*tag))) NeedsNoIdentity(bits, *tag).Require();
    bits.Give();
    return false;
  }

  // What is immortal keeps its count.
  static void AddToCount(Word object, Word change) {
    const Word count = CountOf(object);
    object.Store(offsetof(Native, mark), count + count.IsLess(0).Choose(0, change), 4);
  }

  void GiveReal(Word object) {
    if (!GiveObject(object)) return;
    const Word loan = state_.Load(offsetof(State, next_loan));
    loan.IsNot(state_.Load(offsetof(State, end_of_loans))).Require();
    AddToCount(object, loan.Beside(1));
    loan.Store(0, object);
    state_.Store(offsetof(State, next_loan), loan + sizeof(PyObject*));
  }

  static Item Read(Word cell) {
    return {cell.Load(offsetof(Cell, tag), 1), cell.Load(offsetof(Cell, bits))};
  }

  void GiveCell(Word cell) { GiveItem(Read(cell)); }

  void GiveItem(const Item& item) {
    if (operation_.expected.kind == Guard::Kind::kAnything && operation_.same_as < 0) return;
    const auto [tag, bits] = item;
    if (TakesAnyObject()) {
      const Word is_number = tag.IsNot(Number(Tag::kObject));
      const Word type = (state_ + (tag * sizeof(PyTypeObject*))).Load(offsetof(State, types));
      const Word box = Allocate(0, tag + Number(store::Kind::kBox), type, bits, is_number);
      return is_number.Choose(box, bits).Give();
    }
    const std::optional<Tag> expected = ExpectedTag();
    tag.Is(Number(expected.value_or(Tag::kObject))).Require();
    if (expected.has_value()) return bits.Give();
    GiveObject(bits);
  }

  // Operands.

  // Unless it `is_wanted`, it stays free.
  Word Allocate(size_t fields, Word kind, Word type, Word size, Word is_wanted) {
    if (std::exchange(has_allocated_, true)) throw NoShortcut{};
    const size_t list =
        offsetof(State, free) + (store::SizeClassOfRecord(fields) * sizeof(Native*));
    const Word native = state_.Load(list);
    native.Require();
    const Word next = native.Load(offsetof(Native, next_free));
    state_.Store(list, is_wanted.Choose(next, native));
    native.Store(offsetof(Native, kind), is_wanted.Choose(kind, Number(store::Kind::kFree)), 4);
    native.Store(offsetof(Native, type), type);
    native.Store(offsetof(Native, size), size);
    native.Store(offsetof(Native, real), is_wanted.Choose(0, next));
    return native;
  }

  Word NewRecord(const Recipe& recipe) {
    const auto fields = FieldRecipes(recipe);
    const bool is_plain = recipe.form == Form::kTuple && !recipe.is_named;
    if ((!is_plain && recipe.shape < 0) || fields.size() > 2 * kLongestRecord) throw NoShortcut{};
    const Word record = Allocate(
        fields.size(),
        state_.Beside(Number(is_plain ? store::Kind::kTuple : store::Kind::kShaped + recipe.shape)),
        is_plain ? Address(&PyTuple_Type) : Handle(Part(recipe.items[0])),
        state_.Beside(std::ssize(fields)), state_.Beside(1));
    for (size_t i = 0; i < fields.size(); ++i)
      Put(record + (sizeof(Native) + (i * sizeof(Cell))), Part(fields[i]));
    return record;
  }

  Item ItemOf(const Recipe& recipe) {
    const auto tagged = [](Tag tag, Word bits) { return Item{bits.Beside(Number(tag)), bits}; };
    if (recipe.form == Form::kInput)
      return {Input(recipe.index, NativePlan::kTag), Input(recipe.index, NativePlan::kBits)};
    if (recipe.form == Form::kTuple) return tagged(Tag::kObject, NewRecord(recipe));
    if (recipe.form != Form::kPythonScalar && recipe.form != Form::kNumpyScalar)
      return tagged(Tag::kObject, Handle(recipe));
    if (IsComplex(recipe.dtype)) throw NoShortcut{};
    if (IsFloat(recipe.dtype)) Word(shortcut_, Word::Kind::kIsNumber, recipe.index).Require();
    return tagged(recipe.form == Form::kPythonScalar ? store::TagOfPython(recipe.dtype)
                                                     : store::TagOfNumpy(recipe.dtype),
                  Slot(recipe));
  }

  void Put(Word cell, const Recipe& recipe) {
    const Item item = ItemOf(recipe);
    cell.Store(offsetof(Cell, bits), item.bits);
    cell.Store(offsetof(Cell, tag), item.tag, 1);
  }

  // As `Workspace::Overwrite`, where nothing is made and nothing dies.
  void Overwrite(Word place, Word old, const Recipe& recipe) {
    const bool is_python = recipe.form == Form::kPythonScalar;
    if ((is_python || recipe.form == Form::kNumpyScalar) && recipe.dtype == DType::kFloat64) {
      const Item item = ItemOf(recipe);
      const Tag tag = is_python ? Tag::kFloat : store::TagOfNumpy(recipe.dtype);
      (CountOf(old).Is(1) & ClassOf(old).Is(Address(TypeOf(tag)))).Require();
      if (is_python && recipe.may_be_loaded)
        (item.bits & INT64_MAX).IsLess(BitsOfInfinity(recipe.dtype)).Require();
      return old.Store(sizeof(PyObject), item.bits);
    }
    const Word value = is_python && recipe.dtype == DType::kBool
                           ? Slot(recipe).Choose(Address(Py_True), Address(Py_False))
                           : Handle(recipe);
    (KindOf(value).IsAtLeast(0) & CountOf(old).IsNot(1)).Require();
    const Word change = value.IsNot(old);
    // Otherwise the run's own references could hide that this is the last; see `IsAtom`.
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
    const Recipe& recipe = Operand(0);
    if (operation_.kind == Operation::Kind::kTake && recipe.form != Form::kObject) {
      if (recipe.form != Form::kTuple && recipe.form != Form::kInstance) throw NoShortcut{};
      return NewRecord(recipe).Give();
    }
    const Word object = Handle(recipe);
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
        return KindOf(any).IsAtLeast(Number(store::Kind::kList));
      };
      (is_unique(object) & is_unique(other)).Require();
      object.Is(other).Give();
    } else {
      const PyTypeObject* type = operation_.subject.type;
      if (IsTable(type)) {
        KindOf(object).IsLess(0).Require();
      } else if (type != &PyList_Type && type != &PyTuple_Type && type != DequeType()) {
        throw NoShortcut{};
      }
      KindOf(object).IsNot(Number(store::Kind::kEscaped)).Require();
      LengthOf(object).Give();
    }
  }

  Word Position(Word sequence) {
    const Recipe& recipe = Operand(1);
    if (recipe.form != Form::kPythonScalar || recipe.dtype != DType::kInt64) throw NoShortcut{};
    const Word size = LengthOf(sequence);
    const Word position = Slot(recipe) + Slot(recipe).IsLess(0).Choose(size, 0);
    position.IsBelow(size).Require();
    return position;
  }

  std::string_view NameOfCall() const {
    return operation_.native_call != nullptr ? operation_.native_call->name : "";
  }

  // A key is an integer, a string, or a short tuple of them.
  Word HashOfKey(const Recipe& key, bool is_field = false) {
    if (key.form == Form::kTuple && !key.is_named && !is_field && key.items.size() <= kLongestKey) {
      Word hash = state_.Beside(std::ssize(key.items));
      for (const int field : key.items)
        hash = store::HashWithField(hash, HashOfKey(Part(field), true));
      return hash;
    }
    if (key.form == Form::kPythonScalar || key.form == Form::kNumpyScalar) {
      if (key.dtype != DType::kInt64) throw NoShortcut{};
      return store::HashOfBits(Slot(key));
    }
    const Word text = Handle(key);
    ClassOf(text).Is(Address(&PyUnicode_Type)).Require();
    const Word hash = text.Load(offsetof(PyASCIIObject, hash));
    hash.IsNot(-1).Require();
    return store::HashOfBits(hash);
  }

  // It may not know an equal one of another class, or another string.
  Word IsKey(Word cell, const Recipe& key) {
    const auto [tag, bits] = Read(cell);
    if (key.form != Form::kTuple) {
      const Item wanted = ItemOf(key);
      return tag.Is(wanted.tag) & bits.Is(wanted.bits);
    }
    // The state is long enough to stand in for a tuple, and has no kind.
    const Word object = tag.Is(Number(Tag::kObject)).Choose(bits, state_);
    const Word is_tuple = KindOf(object).Is(Number(store::Kind::kTuple));
    Word matches = is_tuple & LengthOf(is_tuple.Choose(object, state_)).Is(std::ssize(key.items));
    const Word fields = matches.Choose(object, state_) + sizeof(Native);
    for (size_t i = 0; i < key.items.size(); ++i)
      matches = matches & IsKey(fields + (i * sizeof(Cell)), Part(key.items[i]));
    return matches;
  }

  // Where the first place that is tried has the key, or is empty.
  void OnTable() {
    using store::Table;
    const std::string_view name = NameOfCall();
    const bool sets = operation_.kind == Operation::Kind::kSetEntry;
    const bool may_lack = name == "contains" || name == "dict.get";
    const bool must_find = sets || operation_.kind == Operation::Kind::kGetEntry ||
                           name == "set.add" || name == "dict.setdefault";
    if (!is_native_ || (!may_lack && !must_find)) throw NoShortcut{};
    const Word self = Handle(Operand(0));
    const bool is_set = operation_.subject.type == &PySet_Type;
    KindOf(self).Is(Number(is_set ? store::Kind::kSet : store::Kind::kDict)).Require();
    const Word places = self.Load(offsetof(Table, capacity), 4) * 2;
    places.Require();
    const Word entries = self.Load(offsetof(Table, entries));
    const Word place = HashOfKey(Operand(1)) & (places + -1);
    const Word number = (entries + ((place + (places * -1)) * sizeof(int32_t))).Load(0, 4);
    const Word is_empty = number.Is(0);
    if (must_find) number.Require();
    // An empty place leads to the first entry, which has been written.
    const Word entry = entries + ((must_find ? number + -1 : is_empty.Choose(0, number + -1)) *
                                  sizeof(Table::Entry));
    const Word is_there = IsKey(entry + offsetof(Table::Entry, key), Operand(1));
    (must_find ? is_there : is_empty | is_there).Require();
    self.Store(offsetof(Table, lookups), self.Load(offsetof(Table, lookups)) + 1);
    const Word value = entry + offsetof(Table::Entry, value);
    if (sets) return Put(value, Operand(2));
    if (must_find) return GiveCell(value);
    if (name == "contains") return is_empty.Is(0).Give();
    // A new tuple could not be looked at before it is written.
    if (operation_.operands.values.size() > 2 && Operand(2).form == Form::kTuple)
      throw NoShortcut{};
    const Item otherwise = operation_.operands.values.size() > 2
                               ? ItemOf(Operand(2))
                               : Item{state_.Beside(Number(Tag::kObject)), Address(Py_None)};
    const Item found = Read(value);
    GiveItem(
        {is_empty.Choose(otherwise.tag, found.tag), is_empty.Choose(otherwise.bits, found.bits)});
  }

  void OnNativeSequence() {
    const Word self = Handle(Operand(0));
    const PyTypeObject* type = operation_.subject.type;
    if (type == &PyTuple_Type && operation_.kind == Operation::Kind::kGetElement) {
      KindOf(self).IsLess(0).Require();
      return GiveCell(self + (Position(self) * sizeof(Cell)) + sizeof(Native));
    }
    if (type != &PyList_Type && type != DequeType()) throw NoShortcut{};
    const bool is_deque = type == DequeType();
    KindOf(self).Is(Number(is_deque ? store::Kind::kDeque : store::Kind::kList)).Require();
    const Word items = self.Load(offsetof(Sequence, items));
    const std::string_view name = NameOfCall();
    if (operation_.kind == Operation::Kind::kGetElement || (is_deque && name == "getitem"))
      return GiveCell(items + (Position(self) * sizeof(Cell)));
    if (operation_.kind == Operation::Kind::kSetElement)
      return Put(items + (Position(self) * sizeof(Cell)), Operand(2));

    if (is_deque) self.Load(offsetof(Sequence, cursors)).Is(0).Require();
    const Word size = LengthOf(self);
    const Word room = self.Load(offsetof(Sequence, room));
    const auto drop_first = [&](Word count) {
      self.Store(offsetof(Sequence, items), items + (count * sizeof(Cell)));
      self.Store(offsetof(Sequence, room), room + (count * -1));
    };
    if (operation_.kind == Operation::Kind::kAppend || name == "deque.append") {
      size.IsLess(room).Require();
      Put(items + (size * sizeof(Cell)), Operand(1));
      const Word is_full =
          is_deque ? size.Is(self.Load(offsetof(Sequence, limit))) : size.Beside(0);
      if (is_deque) drop_first(is_full);
      return self.Store(offsetof(Native, size), size + is_full.Is(0));
    }
    const bool is_left = name == "deque.popleft";
    if ((!is_left && !name.ends_with(".pop")) || operation_.operands.values.size() > 1)
      throw NoShortcut{};
    size.Require();
    GiveCell(is_left ? items : items + ((size + -1) * sizeof(Cell)));
    if (is_left) drop_first(size.Beside(1));
    self.Store(offsetof(Native, size), size + -1);
  }

  void OnRealSequence() {
    const bool sets = operation_.kind == Operation::Kind::kSetElement;
    if ((!sets && operation_.kind != Operation::Kind::kGetElement) ||
        (sets && inputs_.frozen_lists.size() > kMostFrozenLists))
      throw NoShortcut{};
    const Word self = Handle(Operand(0));
    RequireGil();
    if (Operand(0).form == Form::kObject) KindOf(self).IsAtLeast(0).Require();
    const PyTypeObject* type = operation_.subject.type;
    if (type != &PyList_Type && type != &PyTuple_Type) throw NoShortcut{};
    const Word place = (type == &PyList_Type ? self.Load(offsetof(PyListObject, ob_item))
                                             : self + offsetof(PyTupleObject, ob_item)) +
                       (Position(self) * sizeof(PyObject*));
    if (!sets) return GiveReal(place.Load(0));
    for (const int frozen : inputs_.frozen_lists) self.IsNot(Input(frozen)).Require();
    Overwrite(place, place.Load(0), Operand(2));
  }

  void OnAttribute() {
    if (operation_.holder != Holder::Kind::kAttributes) throw NoShortcut{};
    const Word self = Handle(Operand(0));
    const bool gets = operation_.kind == Operation::Kind::kGetVariable;
    const bool tests = operation_.kind == Operation::Kind::kLacksAttribute;
    if (is_native_) {
      KindOf(self).Is(HintAt(kNativeKind)).Require();
      if (tests) return;
      const Word cell = self + HintAt(kNativeOffset);
      return gets ? GiveCell(cell) : Put(cell, Operand(1));
    }
    RequireGil();
    (KindOf(self).IsAtLeast(0) &
     ClassOf(self).Load(offsetof(PyTypeObject, tp_version_tag), 4).Is(HintAt(kVersion)))
        .Require();
    const bool has_no_dict = operation_.subject.has_no_dict;
    const Word values = has_no_dict ? self : cpython::InlineValuesOf(self);
    if (tests) {
      if (!has_no_dict) HintAt(kOffset).Load(0).Is(HintAt(kNameCount)).Require();
      return;
    }
    if (operation_.subject.type == &PyTuple_Type) {
      HintAt(kOffset)
          .IsLess((LengthOf(self) * sizeof(PyObject*)) + offsetof(PyTupleObject, ob_item))
          .Require();
    }
    const Word place = values + HintAt(kOffset);
    const Word old = place.Load(0);
    old.Require();
    gets ? GiveReal(old) : Overwrite(place, old, Operand(1));
  }

  Operation& operation_;
  bool is_native_;
  NativePlan& plan_;
  const InputPlan& inputs_;
  ir::Shortcut shortcut_;
  Word state_{shortcut_, Word::Kind::kState};
  bool has_allocated_ = false;
};

}  // namespace

std::optional<ir::Shortcut> ShortcutFor(Operation& operation, bool is_native, NativePlan& plan,
                                        const InputPlan& inputs) {
  try {
    return ShortcutWriter(operation, is_native, plan, inputs).Write();
  } catch (const NoShortcut&) {
    return std::nullopt;
  }
}

}  // namespace stillframe::objects
