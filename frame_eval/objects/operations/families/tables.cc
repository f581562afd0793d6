// Defines the operations on dicts and sets.
#include <bit>

#include "frame_eval/cpython/hash_tables.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/plain_lookups.h"
#include "frame_eval/objects/heap/keys.h"
#include "frame_eval/objects/operations/families/families.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "frame_eval/objects/operations/plain.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

using heap::Table;
using heap::TaggedValue;
using heap::UnboxedObject;

// `list`, `int` and the like make their values without the user's code.
bool HasPlainFactory(PyObject* default_dict) {
  const PyRef factory = PyRef::Steal(PyObject_GetAttr(default_dict, Name<"default_factory">()));
  return factory && PyType_Check(factory.get()) &&
         (IsPlainContainer(AsType(factory.get())) || factory.get() == AsObject(&PyLong_Type) ||
          factory.get() == AsObject(&PyFloat_Type));
}

// Returns the key, or null unless it can be looked up in the dict without the user's code.
PyObject* PlainKey(ObjectRuntime& run, const Operation& operation, PyObject* dict,
                   const int64_t* slots, PyRef& made) {
  PyObject* key = run.Operand(operation, 1, slots, made);
  return key != nullptr && run.Meets(Need::kKey, key) &&
                 run.Permits(dict, operation.kind == Operation::Kind::kSetEntry)
             ? key
             : nullptr;
}

int64_t GetRealEntry(ObjectRuntime& run, const Operation& operation, PyObject* dict,
                     int64_t* slots) {
  PyRef made;
  PyObject* key = PlainKey(run, operation, dict, slots, made);
  if (key == nullptr) return run.Fail();
  PyRef found = PyRef::Borrow(LookUpPlainly(dict, key));
  if (!found && PyErr_Occurred() == nullptr && Py_IS_TYPE(dict, DefaultDictType()) &&
      HasPlainFactory(dict))
    found = PyRef::Steal(PyObject_GetItem(dict, key));
  return run.Deliver(operation, found.get(), slots);
}

int64_t SetRealEntry(ObjectRuntime& run, const Operation& operation, PyObject* dict,
                     int64_t* slots) {
  std::array<PyRef, 2> made;
  PyObject* key = PlainKey(run, operation, dict, slots, made[0]);
  PyObject* value = key != nullptr ? run.Operand(operation, 2, slots, made[1]) : nullptr;
  if (value == nullptr) return run.Fail();
  PyObject* old = LookUpPlainly(dict, key);
  if (old == nullptr && PyErr_Occurred() != nullptr) return run.Fail();
  if (value != old && !run.MayRelease(old)) return kFailed;
  PyRef replaced = PyRef::Borrow(old);
  if (PyDict_SetItem(dict, key, value) < 0) return run.Fail();
  run.Discard(std::move(replaced));
  if (operation.inline_cache >= 0)
    run.FillCache(operation, kPermittedDict, std::array{std::bit_cast<int64_t>(dict)},
                  /*outlasts_run=*/false);
  return 0;
}

// Gets or sets an entry. Building an operand may make the dict escape.
std::optional<int64_t> AccessUnboxedEntry(ObjectRuntime& run, const Operation& operation,
                                          UnboxedObject* self, int64_t* slots) {
  if (self == nullptr) return std::nullopt;
  const std::vector<int>& operands = operation.operands.values;
  const bool sets = operation.kind == Operation::Kind::kSetEntry;
  const int64_t escapes = run.heap().escapes();
  const TaggedValue key = run.TaggedValueOf(operation, operands[1], slots);
  const TaggedValue value = sets ? run.TaggedValueOf(operation, operands[2], slots) : key;
  if (run.heap().escapes() != escapes) return std::nullopt;
  return run.Deliver(operation,
                     sets ? SetEntry(run.heap(), TaggedValue::Of(self), key, value)
                          : GetEntry(run.heap(), TaggedValue::Of(self), key),
                     slots);
}

// What is to be done about the entry that a look-up finds, or does not find.
enum class Lookup : uint8_t { kGet, kSet, kContains, kGetOrDefault };

constexpr bool MustFind(Lookup lookup) { return lookup == Lookup::kGet || lookup == Lookup::kSet; }

class TablePaths : public FastPathWriter {
 public:
  using FastPathWriter::FastPathWriter;

  // Handles a key that is an int or a string.
  template <Lookup kLookup>
  void OnReal() {
    const DeoptValue& given = Operand(1);
    const bool is_int = IsPython(given, DType::kInt64);
    if (!IsTable(type()) || (!is_int && !operation_.has_string_key)) return Decline();
    const Word self = Real(Operand(0));
    RequireGil();
    const Word key = is_int ? Slot(given) : Handle(given);
    const Word hash = is_int ? key : key.Load(offsetof(PyASCIIObject, hash));
    (is_int ? key.IsBelow(cpython::kIntOfTwoDigits * cpython::kIntOfTwoDigits) : hash.IsNot(-1))
        .Require();
    const auto matches = [&](Word stored) {
      if (!is_int) return stored.Is(key);
      const Word is_exact = ClassOf(stored).Is(Address(&PyLong_Type));
      const auto [is_short, value] =
          cpython::ValueOfShortInt(is_exact.Choose(stored, Address(Py_True)));
      return is_exact & is_short & value.Is(key);
    };
    const cpython::HashedKey hashed = {!is_int, hash, matches};
    if (is_set()) return cpython::ProbeSet(self, hashed, self).Give();

    RequirePermission(self, !is_int, kLookup == Lookup::kSet);
    const auto [is_found, place] = cpython::ProbeDict(self, hashed);
    if (kLookup == Lookup::kContains) return is_found.Give();
    if (!MustFind(kLookup)) return GiveReal(is_found.Choose(place.Load(0), RealDefault()));
    is_found.Require();
    if (kLookup == Lookup::kGet) return GiveReal(place.Load(0));
    cpython::RequireNoWatcher(self);
    if (IsRealObject(Operand(2).form)) cpython::RequireTracked(self);
    Overwrite(place, place.Load(0), Operand(2));
  }

  // Handles a look-up whose first probe finds either the key or an empty bucket.
  template <Lookup kLookup>
  void OnUnboxed() {
    const Word self = UnboxedTable();
    const Word places = self.Load(offsetof(Table, capacity), 4) * 2;
    places.Require();
    const Word entries = self.Load(offsetof(Table, entries));
    const Word place = HashOfKey(Operand(1)) & (places + -1);
    const Word number = (entries + ((place + (places * -1)) * sizeof(int32_t))).Load(0, 4);
    const Word is_empty = number.Is(0);
    if (MustFind(kLookup)) number.Require();
    // For an empty bucket the first entry is read, which is sure to be initialised.
    const Word entry =
        entries + ((MustFind(kLookup) ? number + -1 : is_empty.Choose(0, number + -1)) *
                   sizeof(Table::Entry));
    const Word is_there = IsKey(entry + offsetof(Table::Entry, key), Operand(1));
    (MustFind(kLookup) ? is_there : is_empty | is_there).Require();
    self.Store(offsetof(Table, lookups), self.Load(offsetof(Table, lookups)) + 1);
    const Word value = entry + offsetof(Table::Entry, value);
    if (kLookup == Lookup::kSet) return Put(value, Operand(2));
    if (kLookup == Lookup::kGet) return GiveTaggedValue(value);
    if (kLookup == Lookup::kContains) return is_empty.Is(0).Give();
    // A new tuple as the default could not be checked, since it is written only after all loads.
    if (operand_count() > 2 && Operand(2).form == Form::kTuple) return Decline();
    const Item otherwise = operand_count() > 2
                               ? ItemOf(Operand(2))
                               : Item{state_.Beside(Number(Tag::kObject)), Address(Py_None)};
    const Item found = Read(value);
    GiveItem(
        {is_empty.Choose(otherwise.tag, found.tag), is_empty.Choose(otherwise.bits, found.bits)});
  }

  // Handles a key whose first bucket is empty, or has another hash and is followed by an empty one.
  void Add() {
    const Word self = UnboxedTable();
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
    const Word differs =
        ((other.Load(offsetof(Table::Entry, hash), 4) ^ hash) & UINT32_MAX).IsNot(0);
    const Word bucket = bucket_at(hash + is_taken);
    (bucket.Load(0, 4).Is(0) & (is_taken.Is(0) | differs)).Require();

    const Word entry = entries + (used * sizeof(Table::Entry));
    Put(entry + offsetof(Table::Entry, key), Operand(1));
    const DeoptValue none = {.form = Form::kConstant, .object = PyRef::Borrow(Py_None)};
    Put(entry + offsetof(Table::Entry, value), is_set() ? none : Operand(2));
    entry.Store(offsetof(Table::Entry, hash), hash, 4);
    bucket.Store(0, used + 1, 4);
    self.Store(offsetof(Table, used), used + 1, 4);
    self.Store(offsetof(UnboxedObject, size), LengthOf(self) + 1);
    self.Store(offsetof(Table, lookups), self.Load(offsetof(Table, lookups)) + 1);
  }

 private:
  bool is_set() const { return type() == &PySet_Type; }

  Word UnboxedTable() {
    if (!IsTable(type())) Decline();
    const Word self = Handle(Operand(0));
    KindOf(self).Is(Number(is_set() ? heap::Kind::kSet : heap::Kind::kDict)).Require();
    return self;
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
      if (key.dtype != DType::kInt64) Decline();
      return heap::HashOfBits(Slot(key));
    }
    const Word text = Handle(key);
    ClassOf(text).Is(Address(&PyUnicode_Type)).Require();
    const Word hash = text.Load(offsetof(PyASCIIObject, hash));
    hash.IsNot(-1).Require();
    return heap::HashOfBits(hash);
  }

  // It misses an equal number of another class, and an equal string at another address unless that
  // is the whole key, and short. The slow path handles those.
  Word IsKey(Word tagged_value, const DeoptValue& key, bool is_field = false) {
    const auto [tag, bits] = Read(tagged_value);
    if (key.form != Form::kTuple) {
      const Item wanted = ItemOf(key);
      const Word has_tag = tag.Is(wanted.tag);
      if (is_field || !IsRealObject(key.form)) return has_tag & bits.Is(wanted.bits);
      // `HashOfKey` has required a string.
      return has_tag & (bits.Is(wanted.bits) |
                        IsSameShortText(Handle(key), has_tag.Choose(bits, Handle(key))));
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

  // See `ObjectRuntime::Permits`. An int can be a key only of a dict whose entries are all hoisted.
  void RequirePermission(Word dict, bool has_string_key, bool changes) {
    if (has_string_key && changes) return dict.Is(CacheWordAt(kPermittedDict)).Require();
    size_t hoisted = 0;
    for (const HeapAccess& access : inputs_.accesses) {
      if (has_string_key && access.assigns) return Decline();
      if (!changes || access.holder.kind != Holder::Kind::kEntries) continue;
      if (++hoisted > tuning::kMostHoistedLists) return Decline();
      dict.IsNot(Input(access.holder.input)).Require();
    }
  }

  Word RealDefault() {
    if (operand_count() < 3) return Address(Py_None);
    const DeoptValue& given = Operand(2);
    if (!IsPython(given, DType::kInt64)) return Real(given);
    const Word index = Slot(given) + -cpython::kLeastSmallInt;
    index.IsBelow(cpython::kSmallIntCount).Require();
    return (Address(static_cast<const void*>(SmallInts())) + (index * sizeof(PyObject*))).Load(0);
  }
};

template <Lookup kLookup>
constexpr FastPaths kPathsOf = {kWrite<&TablePaths::OnReal<kLookup>>,
                                kWrite<&TablePaths::OnUnboxed<kLookup>>};

}  // namespace

const FastPaths kContainsKey = kPathsOf<Lookup::kContains>;
const FastPaths kGetOrDefault = kPathsOf<Lookup::kGetOrDefault>;
const FastPaths kSetDefault = {.on_unboxed = kPathsOf<Lookup::kGet>.on_unboxed};
const FastPaths kAddToSet = {.on_unboxed = kPathsOf<Lookup::kGet>.on_unboxed,
                             .with_new_key = kWrite<&TablePaths::Add>};

// Hashing a key or growing a table may run the garbage collector, so objects may be freed.
std::span<const Definition> TableOperations() {
  using enum Operation::Kind;
  static constexpr auto kTable = std::to_array<Definition>({
      {kGetEntry,
       "get_entry",
       {.looks_up = true, .accesses_storage = true, .fails_where_python_raises = true},
       GetRealEntry,
       AccessUnboxedEntry,
       kPathsOf<Lookup::kGet>},
      {kSetEntry,
       "set_entry",
       {.stores = true,
        .overwrites = true,
        .accesses_storage = true,
        .fails_where_python_raises = true},
       SetRealEntry,
       AccessUnboxedEntry,
       {kPathsOf<Lookup::kSet>.on_real, kPathsOf<Lookup::kSet>.on_unboxed,
        kWrite<&TablePaths::Add>}},
  });
  return kTable;
}

}  // namespace stillframe::objects
