// Implements the built-ins and methods that work on unboxed dicts and sets, and iteration over
// unboxed objects. See unboxed_calls.h for how they are called and how they decline.
#include "frame_eval/objects/heap/keys.h"
#include "frame_eval/objects/operations/families/families.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/objects/operations/unboxed_calls.h"

namespace stillframe::objects {
namespace {

using heap::As;
using heap::Cursor;
using heap::Table;
using heap::TaggedValue;
using heap::UnboxedHeap;

// The result of looking up a key in a table.
struct Lookup {
  Table* table;
  Table::Entry* entry;  // Null if the key is absent.
  uint32_t hash;
};

std::optional<Lookup> LookUpKey(const UnboxedHeap& heap, TaggedValue container, TaggedValue key) {
  if (container.kind() != heap::Kind::kDict && container.kind() != heap::Kind::kSet)
    return std::nullopt;
  auto& table = As<Table>(container.unboxed());
  ++table.lookups;
  const std::optional<uint32_t> hash = heap::HashOf(heap, key);
  const std::optional<Table::Entry*> entry =
      hash.has_value() ? heap::Find(heap, table, key, *hash) : std::nullopt;
  return entry.has_value() ? std::optional(Lookup{&table, *entry, *hash}) : std::nullopt;
}

UnboxedResult AddEntry(UnboxedHeap& heap, const Lookup& place, TaggedValue key, TaggedValue value) {
  if (place.table->cursors != nullptr) return std::nullopt;
  heap::Insert(heap, *place.table, {key, value, place.hash});
  return value;
}

UnboxedResult DefaultOf(UnboxedHeap& heap, PyObject* factory) {
  PyTypeObject* type = AsType(factory);
  if (type == &PyLong_Type) return TaggedValue::Int(0);
  if (type == &PyFloat_Type) return TaggedValue{0, heap::Tag::kFloat};
  if (type == &PyList_Type || type == DequeType())
    return TaggedValue::Of(&heap.NewSequence(type, {}));
  if (type == &PyDict_Type || type == &PySet_Type) return TaggedValue::Of(&heap.NewTable(type));
  return std::nullopt;
}

UnboxedResult GetOr(UnboxedHeap& heap, UnboxedArguments arguments) {
  const std::optional<Lookup> found = LookUpKey(heap, arguments[0], arguments[1]);
  if (!found.has_value()) return std::nullopt;
  if (found->entry != nullptr) return found->entry->value;
  return arguments.size() > 2 ? arguments[2] : TaggedNone();
}

UnboxedResult SetDefault(UnboxedHeap& heap, UnboxedArguments arguments) {
  const std::optional<Lookup> found = LookUpKey(heap, arguments[0], arguments[1]);
  if (!found.has_value()) return std::nullopt;
  if (found->entry != nullptr) return found->entry->value;
  return AddEntry(heap, *found, arguments[1], arguments.size() > 2 ? arguments[2] : TaggedNone());
}

UnboxedResult AddToSet(UnboxedHeap& heap, UnboxedArguments arguments) {
  return SetDefault(heap, arguments.first(2));
}

UnboxedResult PopEntry(UnboxedHeap& heap, UnboxedArguments arguments) {
  const std::optional<Lookup> found = LookUpKey(heap, arguments[0], arguments[1]);
  if (!found.has_value() || found->table->cursors != nullptr) return std::nullopt;
  if (found->entry == nullptr)
    return arguments.size() > 2 ? UnboxedResult(arguments[2]) : std::nullopt;
  const TaggedValue value = found->entry->value;
  heap::Remove(*found->table, *found->entry);
  return value;
}

UnboxedResult HoldsKey(UnboxedHeap& heap, UnboxedArguments arguments) {
  const std::optional<Lookup> found = LookUpKey(heap, arguments[0], arguments[1]);
  return found.has_value() ? UnboxedResult(TaggedValue::Bool(found->entry != nullptr))
                           : std::nullopt;
}

UnboxedResult NewDefaultDict(UnboxedHeap& heap, UnboxedArguments factory) {
  return TaggedValue::Of(&heap.NewTable(DefaultDictType(), factory[0].handle()));
}

// It declines a dict. CPython sizes a set that is made from one in advance, which affects the order
// of the items.
UnboxedResult SetOf(UnboxedHeap& heap, UnboxedArguments iterable) {
  const std::optional<TaggedValues> items =
      iterable[0].kind() != heap::Kind::kDict ? TaggedValuesOf(heap, iterable[0]) : std::nullopt;
  if (!items.has_value()) return std::nullopt;
  const TaggedValue set = TaggedValue::Of(&heap.NewTable(&PySet_Type));
  for (const TaggedValue item : *items) {
    if (!AddToSet(heap, std::array{set, item})) return std::nullopt;
  }
  return set;
}

UnboxedResult DictOf(UnboxedHeap& heap, UnboxedArguments source) {
  const TaggedValue dict = TaggedValue::Of(&heap.NewTable(&PyDict_Type));
  if (source[0].kind() == heap::Kind::kDict) {
    heap::CopyEntries(heap, As<Table>(source[0].unboxed()), As<Table>(dict.unboxed()));
    return dict;
  }
  const std::optional<TaggedValues> pairs = TaggedValuesOf(heap, source[0]);
  if (!pairs.has_value()) return std::nullopt;
  for (const TaggedValue pair : *pairs) {
    const std::optional<TaggedValues> parts = TaggedValuesOf(heap, heap::Plain(pair));
    if (!parts.has_value() || parts->size() != 2 || !SetEntry(heap, dict, (*parts)[0], (*parts)[1]))
      return std::nullopt;
  }
  return dict;
}

template <Cursor::Gives kGives>
UnboxedResult ViewOf(UnboxedHeap& heap, UnboxedArguments dict) {
  const std::array types = {&PyDictKeys_Type, &PyDictValues_Type, &PyDictItems_Type};
  if (dict[0].kind() != heap::Kind::kDict) return std::nullopt;
  return TaggedValue::Of(&heap.NewCursor(heap::Kind::kView, types[static_cast<int>(kGives)],
                                         dict[0].unboxed(), kGives));
}

// Returns a cursor at the start of the iterable. It is not linked into its source's list of
// cursors.
std::optional<Cursor> StartOf(TaggedValue iterable) {
  const heap::Kind kind = iterable.kind();
  if (kind == heap::Kind::kDict || kind == heap::Kind::kDeque)
    return Cursor{.head = {.kind = heap::Kind::kCursor}, .source = iterable.unboxed()};
  if (kind != heap::Kind::kView) return std::nullopt;
  const auto& view = As<Cursor>(iterable.unboxed());
  return view.source->kind == heap::Kind::kDict ? std::optional(view) : std::nullopt;
}

UnboxedResult IteratorOf(UnboxedHeap& heap, UnboxedArguments iterable) {
  const std::optional<Cursor> start = StartOf(iterable[0]);
  if (!start.has_value()) return std::nullopt;
  return TaggedValue::Of(
      &heap.NewCursor(heap::Kind::kCursor, &PySetIter_Type, start->source, start->gives));
}

UnboxedResult Advance(UnboxedHeap& heap, Cursor& cursor) {
  if (cursor.position < 0 || cursor.head.size == cursor.source->size) return std::nullopt;
  TaggedValue item = {};
  if (cursor.source->kind == heap::Kind::kDeque) {
    item = As<heap::Sequence>(cursor.source).items[cursor.position];
  } else {
    const Table::Entry* entries = As<Table>(cursor.source).entries;
    while (entries[cursor.position].key.tag == heap::Tag::kRemoved) ++cursor.position;
    const std::array pair = {entries[cursor.position].key, entries[cursor.position].value};
    item = cursor.gives == Cursor::Gives::kPairs
               ? TaggedValue::Of(heap.NewRecord(heap::Kind::kTuple, &PyTuple_Type, pair))
               : pair[static_cast<int>(cursor.gives)];
  }
  // Boxing can throw, so it must happen before the cursor advances.
  item = TaggedValue::Of(heap.HandleOf(item));
  ++cursor.position;
  ++cursor.head.size;
  return item;
}

std::optional<TaggedValues> TaggedValuesOfRange(PyObject* range) {
  const auto part = [range](const char* name) {
    return heap::PlainObject(FindAttribute(range, name).get());
  };
  const std::array parts = {part("start"), part("stop"), part("step")};
  const auto is_modest = [](TaggedValue tagged_value) {
    return tagged_value.tag == heap::Tag::kInt && tagged_value.bits > -(int64_t{1} << 40) &&
           tagged_value.bits < (int64_t{1} << 40);
  };
  if (!std::ranges::all_of(parts, is_modest)) return std::nullopt;
  TaggedValues items(PyObject_Length(range));
  for (int64_t i = 0; i < std::ssize(items); ++i)
    items[i] = TaggedValue::Int(parts[0].bits + (i * parts[2].bits));
  return items;
}

}  // namespace

bool IsTable(const PyTypeObject* type) {
  return type == &PyDict_Type || type == &PySet_Type || type == DefaultDictType();
}

std::optional<TaggedValues> TaggedValuesOf(UnboxedHeap& heap, TaggedValue iterable) {
  const auto copy = [](std::span<const TaggedValue> tagged_values) {
    return TaggedValues(tagged_values.begin(), tagged_values.end());
  };
  const heap::Kind kind = iterable.kind();
  if (kind == heap::Kind::kTuple) return copy(FieldsOf(iterable.unboxed()));
  if (kind == heap::Kind::kList || kind == heap::Kind::kDeque)
    return copy(As<heap::Sequence>(iterable.unboxed()).tagged_values());
  if (iterable.IsReal(&PyRange_Type)) return TaggedValuesOfRange(iterable.handle());
  TaggedValues items;
  if (std::optional<Cursor> cursor = StartOf(iterable)) {
    while (const UnboxedResult item = Advance(heap, *cursor)) items.push_back(heap::Plain(*item));
    return items;
  }
  if (!iterable.IsReal(&PyList_Type) && !iterable.IsReal(&PyTuple_Type)) return std::nullopt;
  for (PyObject* item : ItemsOfSequence(iterable.handle())) items.push_back(heap.Keep(item));
  return items;
}

UnboxedResult GetEntry(UnboxedHeap& heap, TaggedValue dict, TaggedValue key) {
  const std::optional<Lookup> found = LookUpKey(heap, dict, key);
  if (!found.has_value()) return std::nullopt;
  if (found->entry != nullptr) return found->entry->value;
  const UnboxedResult value = DefaultOf(heap, found->table->factory);
  return value.has_value() ? AddEntry(heap, *found, key, *value) : std::nullopt;
}

UnboxedResult SetEntry(UnboxedHeap& heap, TaggedValue dict, TaggedValue key, TaggedValue value) {
  const std::optional<Lookup> found = LookUpKey(heap, dict, key);
  if (!found.has_value()) return std::nullopt;
  if (found->entry == nullptr) return AddEntry(heap, *found, key, value);
  return found->entry->value = value;
}

TaggedValue NextOfCursor(UnboxedHeap& heap, Cursor& cursor) {
  if (const UnboxedResult item = Advance(heap, cursor)) return *item;
  if (std::exchange(cursor.position, -1) >= 0) {
    Cursor** link = &heap::CursorsOf(cursor.source);
    while (*link != &cursor) link = &(*link)->next;
    *link = cursor.next;
  }
  return TaggedValue::Of(nullptr);
}

std::span<const UnboxedCall> CallsOnTables() {
  using enum UnboxedCall::Makes;
  static constexpr auto kCalls = std::to_array<UnboxedCall>({
      {"dict", DictOf, 1, 1, kNew},
      {"defaultdict", NewDefaultDict, 1, 1, kNew},
      {"set", SetOf, 1, 1, kNew},
      {"dict.copy", DictOf, 1, 1, kCopy},
      {"dict.get", GetOr, 2, 3, kNothing, &kGetOrDefault},
      {"dict.setdefault", SetDefault, 2, 3, kNothing, &kSetDefault},
      {"dict.pop", PopEntry, 2, 3},
      {"dict.keys", ViewOf<Cursor::Gives::kKeys>, 1, 1},
      {"dict.values", ViewOf<Cursor::Gives::kValues>, 1, 1},
      {"dict.items", ViewOf<Cursor::Gives::kPairs>, 1, 1},
      {"set.add", AddToSet, 2, 2, kNothing, &kAddToSet},
      {"contains", HoldsKey, 2, 2, kNothing, &kContainsKey},
      {"iter", IteratorOf, 1, 1},
  });
  return kCalls;
}

}  // namespace stillframe::objects
