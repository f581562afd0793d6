// Native dicts and sets, and iteration over any native object.
#include "frame_eval/objects/heap/keys.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/objects/operations/unboxed_calls.h"

namespace stillframe::objects {
namespace {

using store::As;
using store::Cell;
using store::Cursor;
using store::Store;
using store::Table;

// A key's place in a table.
struct Lookup {
  Table* table;
  Table::Entry* entry;  // Null if it is absent.
  uint32_t hash;
};

std::optional<Lookup> LookUpKey(const Store& store, Cell container, Cell key) {
  if (container.kind() != store::Kind::kDict && container.kind() != store::Kind::kSet)
    return std::nullopt;
  auto& table = As<Table>(container.native());
  ++table.lookups;
  const std::optional<uint32_t> hash = store::HashOf(store, key);
  const std::optional<Table::Entry*> entry =
      hash.has_value() ? store::Find(store, table, key, *hash) : std::nullopt;
  return entry.has_value() ? std::optional(Lookup{&table, *entry, *hash}) : std::nullopt;
}

NativeResult AddEntry(Store& store, const Lookup& place, Cell key, Cell value) {
  if (place.table->cursors != nullptr) return std::nullopt;
  store::Insert(store, *place.table, {key, value, place.hash});
  return value;
}

NativeResult DefaultOf(Store& store, PyObject* factory) {
  PyTypeObject* type = AsType(factory);
  if (type == &PyLong_Type) return Cell::Int(0);
  if (type == &PyFloat_Type) return Cell{0, store::Tag::kFloat};
  if (type == &PyList_Type || type == DequeType()) return Cell::Of(&store.NewSequence(type, {}));
  if (type == &PyDict_Type || type == &PySet_Type) return Cell::Of(&store.NewTable(type));
  return std::nullopt;
}

NativeResult GetOr(Store& store, NativeArguments arguments) {
  const std::optional<Lookup> found = LookUpKey(store, arguments[0], arguments[1]);
  if (!found.has_value()) return std::nullopt;
  if (found->entry != nullptr) return found->entry->value;
  return arguments.size() > 2 ? arguments[2] : NoneCell();
}

NativeResult SetDefault(Store& store, NativeArguments arguments) {
  const std::optional<Lookup> found = LookUpKey(store, arguments[0], arguments[1]);
  if (!found.has_value()) return std::nullopt;
  if (found->entry != nullptr) return found->entry->value;
  return AddEntry(store, *found, arguments[1], arguments.size() > 2 ? arguments[2] : NoneCell());
}

NativeResult AddToSet(Store& store, NativeArguments arguments) {
  return SetDefault(store, arguments.first(2));
}

NativeResult PopEntry(Store& store, NativeArguments arguments) {
  const std::optional<Lookup> found = LookUpKey(store, arguments[0], arguments[1]);
  if (!found.has_value() || found->table->cursors != nullptr) return std::nullopt;
  if (found->entry == nullptr)
    return arguments.size() > 2 ? NativeResult(arguments[2]) : std::nullopt;
  const Cell value = found->entry->value;
  store::Remove(*found->table, *found->entry);
  return value;
}

NativeResult HoldsKey(Store& store, NativeArguments arguments) {
  const std::optional<Lookup> found = LookUpKey(store, arguments[0], arguments[1]);
  return found.has_value() ? NativeResult(Cell::Bool(found->entry != nullptr)) : std::nullopt;
}

NativeResult NewDefaultDict(Store& store, NativeArguments factory) {
  return Cell::Of(&store.NewTable(DefaultDictType(), factory[0].handle()));
}

// From a dict, a real one takes its size at once, which shows in its order.
NativeResult SetOf(Store& store, NativeArguments iterable) {
  const std::optional<Cells> items =
      iterable[0].kind() != store::Kind::kDict ? CellsOf(store, iterable[0]) : std::nullopt;
  if (!items.has_value()) return std::nullopt;
  const Cell set = Cell::Of(&store.NewTable(&PySet_Type));
  for (const Cell item : *items) {
    if (!AddToSet(store, std::array{set, item})) return std::nullopt;
  }
  return set;
}

NativeResult DictOf(Store& store, NativeArguments source) {
  const Cell dict = Cell::Of(&store.NewTable(&PyDict_Type));
  if (source[0].kind() == store::Kind::kDict) {
    store::CopyEntries(store, As<Table>(source[0].native()), As<Table>(dict.native()));
    return dict;
  }
  const std::optional<Cells> pairs = CellsOf(store, source[0]);
  if (!pairs.has_value()) return std::nullopt;
  for (const Cell pair : *pairs) {
    const std::optional<Cells> parts = CellsOf(store, store::Plain(pair));
    if (!parts.has_value() || parts->size() != 2 ||
        !SetEntry(store, dict, (*parts)[0], (*parts)[1]))
      return std::nullopt;
  }
  return dict;
}

template <Cursor::Gives kGives>
NativeResult ViewOf(Store& store, NativeArguments dict) {
  const std::array types = {&PyDictKeys_Type, &PyDictValues_Type, &PyDictItems_Type};
  if (dict[0].kind() != store::Kind::kDict) return std::nullopt;
  return Cell::Of(&store.NewCursor(store::Kind::kView, types[static_cast<int>(kGives)],
                                   dict[0].native(), kGives));
}

// A cursor at its start that is not yet known to its source.
std::optional<Cursor> StartOf(Cell iterable) {
  const store::Kind kind = iterable.kind();
  if (kind == store::Kind::kDict || kind == store::Kind::kDeque)
    return Cursor{.head = {.kind = store::Kind::kCursor}, .source = iterable.native()};
  if (kind != store::Kind::kView) return std::nullopt;
  const auto& view = As<Cursor>(iterable.native());
  return view.source->kind == store::Kind::kDict ? std::optional(view) : std::nullopt;
}

NativeResult IteratorOf(Store& store, NativeArguments iterable) {
  const std::optional<Cursor> start = StartOf(iterable[0]);
  if (!start.has_value()) return std::nullopt;
  return Cell::Of(
      &store.NewCursor(store::Kind::kCursor, &PySetIter_Type, start->source, start->gives));
}

NativeResult Advance(Store& store, Cursor& cursor) {
  if (cursor.position < 0 || cursor.head.size == cursor.source->size) return std::nullopt;
  Cell item = {};
  if (cursor.source->kind == store::Kind::kDeque) {
    item = As<store::Sequence>(cursor.source).items[cursor.position];
  } else {
    const Table::Entry* entries = As<Table>(cursor.source).entries;
    while (entries[cursor.position].key.tag == store::Tag::kRemoved) ++cursor.position;
    const std::array pair = {entries[cursor.position].key, entries[cursor.position].value};
    item = cursor.gives == Cursor::Gives::kPairs
               ? Cell::Of(store.NewRecord(store::Kind::kTuple, &PyTuple_Type, pair))
               : pair[static_cast<int>(cursor.gives)];
  }
  // Nothing may fail once it has moved on.
  item = Cell::Of(store.HandleOf(item));
  ++cursor.position;
  ++cursor.head.size;
  return item;
}

std::optional<Cells> CellsOfRange(PyObject* range) {
  const auto part = [range](const char* name) {
    return store::PlainObject(FindAttribute(range, name).get());
  };
  const std::array parts = {part("start"), part("stop"), part("step")};
  const auto is_modest = [](Cell cell) {
    return cell.tag == store::Tag::kInt && cell.bits > -(int64_t{1} << 40) &&
           cell.bits < (int64_t{1} << 40);
  };
  if (!std::ranges::all_of(parts, is_modest)) return std::nullopt;
  Cells items(PyObject_Length(range));
  for (int64_t i = 0; i < std::ssize(items); ++i)
    items[i] = Cell::Int(parts[0].bits + (i * parts[2].bits));
  return items;
}

}  // namespace

bool IsTable(const PyTypeObject* type) {
  return type == &PyDict_Type || type == &PySet_Type || type == DefaultDictType();
}

std::optional<Cells> CellsOf(Store& store, Cell iterable) {
  const auto copy = [](std::span<const Cell> cells) { return Cells(cells.begin(), cells.end()); };
  const store::Kind kind = iterable.kind();
  if (kind == store::Kind::kTuple) return copy(FieldsOf(iterable.native()));
  if (kind == store::Kind::kList || kind == store::Kind::kDeque)
    return copy(As<store::Sequence>(iterable.native()).cells());
  if (iterable.IsReal(&PyRange_Type)) return CellsOfRange(iterable.handle());
  Cells items;
  if (std::optional<Cursor> cursor = StartOf(iterable)) {
    while (const NativeResult item = Advance(store, *cursor)) items.push_back(store::Plain(*item));
    return items;
  }
  if (!iterable.IsReal(&PyList_Type) && !iterable.IsReal(&PyTuple_Type)) return std::nullopt;
  for (PyObject* item : ItemsOfSequence(iterable.handle())) items.push_back(store.Keep(item));
  return items;
}

NativeResult GetEntry(Store& store, Cell dict, Cell key) {
  const std::optional<Lookup> found = LookUpKey(store, dict, key);
  if (!found.has_value()) return std::nullopt;
  if (found->entry != nullptr) return found->entry->value;
  const NativeResult value = DefaultOf(store, found->table->factory);
  return value.has_value() ? AddEntry(store, *found, key, *value) : std::nullopt;
}

NativeResult SetEntry(Store& store, Cell dict, Cell key, Cell value) {
  const std::optional<Lookup> found = LookUpKey(store, dict, key);
  if (!found.has_value()) return std::nullopt;
  if (found->entry == nullptr) return AddEntry(store, *found, key, value);
  return found->entry->value = value;
}

NativeResult NextOfCursor(Store& store, Cursor& cursor) {
  if (const NativeResult item = Advance(store, cursor)) return item;
  if (std::exchange(cursor.position, -1) >= 0) {
    Cursor** link = &store::CursorsOf(cursor.source);
    while (*link != &cursor) link = &(*link)->next;
    *link = cursor.next;
  }
  return Cell::Of(nullptr);
}

std::span<const NativeCall> CallsOnTables() {
  using enum NativeCall::Makes;
  static constexpr auto kCalls = std::to_array<NativeCall>({
      {"dict", DictOf, 1, 1, kNew},
      {"defaultdict", NewDefaultDict, 1, 1, kNew},
      {"set", SetOf, 1, 1, kNew},
      {"dict.copy", DictOf, 1, 1, kCopy},
      {"dict.get", GetOr, 2, 3},
      {"dict.setdefault", SetDefault, 2, 3},
      {"dict.pop", PopEntry, 2, 3},
      {"dict.keys", ViewOf<Cursor::Gives::kKeys>, 1, 1},
      {"dict.values", ViewOf<Cursor::Gives::kValues>, 1, 1},
      {"dict.items", ViewOf<Cursor::Gives::kPairs>, 1, 1},
      {"set.add", AddToSet, 2, 2},
      {"contains", HoldsKey, 2, 2},
      {"iter", IteratorOf, 1, 1},
  });
  return kCalls;
}

}  // namespace stillframe::objects
