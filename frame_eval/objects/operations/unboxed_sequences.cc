// Native lists, deques and heaps.
#include <algorithm>
#include <cmath>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/heap/keys.h"
#include "frame_eval/objects/heap/sorting.h"
#include "frame_eval/objects/operations/heapq.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/objects/operations/unboxed_calls.h"

namespace stillframe::objects {
namespace {

using store::Cell;
using store::Sequence;
using store::Store;

// Null unless it is a native list or deque.
Sequence* SequenceIn(Cell cell) {
  const store::Kind kind = cell.kind();
  const bool is_one = kind == store::Kind::kList || kind == store::Kind::kDeque;
  return is_one ? &store::As<Sequence>(cell.native()) : nullptr;
}

// For the methods of those, which decline while an iterator is watching.
template <NativeResult (*kMethod)(Store&, Sequence&, NativeArguments)>
NativeResult OnSequence(Store& store, NativeArguments arguments) {
  Sequence* self = SequenceIn(arguments[0]);
  if (self == nullptr || self->cursors != nullptr) return std::nullopt;
  return kMethod(store, *self, arguments.subspan(1));
}

bool IsList(Cell cell) { return cell.kind() == store::Kind::kList || cell.IsReal(&PyList_Type); }

Cell NewNativeList(Store& store, std::span<const Cell> items) {
  return Cell::Of(&store.NewSequence(&PyList_Type, items));
}

auto Ordering(const Store& store) {
  return [&store](Cell left, Cell right) { return store::IsBefore(store, left, right); };
}

// Puts `items` in the place of `count` others.
NativeResult Splice(Store& store, Sequence& self, int64_t first, int64_t count,
                    std::span<const Cell> items) {
  const int64_t size = self.head.size;
  const int64_t added = std::ssize(items) - count;
  if (first == 0 && count < size && (added <= 0 || self.head.kind == store::Kind::kDeque)) {
    store.Reserve(self, added, 0);
    self.items -= added;
    self.room += added;
  } else if (added != 0) {
    store.Reserve(self, 0, added);
    std::memmove(self.items + first + items.size(), self.items + first + count,
                 (size - first - count) * sizeof(Cell));
  }
  std::ranges::copy(items, self.items + first);
  self.head.size += added;
  return NoneCell();
}

int64_t Excess(const Sequence& self) {
  return self.limit >= 0 ? std::max<int64_t>(self.head.size - self.limit, 0) : 0;
}

NativeResult AppendAll(Store& store, Sequence& self, NativeArguments items) {
  Splice(store, self, self.head.size, 0, items);
  return Excess(self) > 0 ? Splice(store, self, 0, Excess(self), {}) : NoneCell();
}

NativeResult AppendLeft(Store& store, Sequence& self, NativeArguments item) {
  Splice(store, self, 0, 0, item);
  self.head.size -= Excess(self);
  return NoneCell();
}

NativeResult ExtendBy(Store& store, Sequence& self, NativeArguments iterable) {
  const std::optional<Cells> items = CellsOf(store, iterable[0]);
  return items.has_value() ? AppendAll(store, self, *items) : std::nullopt;
}

// Nothing if it is out of range.
std::optional<int64_t> PositionIn(const Sequence& self, Cell index) {
  if (index.tag == store::TagOfNumpy(DType::kBool)) return std::nullopt;
  const int64_t given = store::IntegerOf(index).value_or(INT64_MAX);
  const int64_t position = given < 0 ? given + self.head.size : given;
  return position >= 0 && position < self.head.size ? std::optional(position) : std::nullopt;
}

NativeResult PopAt(Store& store, Sequence& self, NativeArguments index) {
  const std::optional<int64_t> position =
      PositionIn(self, index.empty() ? Cell::Int(-1) : index[0]);
  if (!position.has_value()) return std::nullopt;
  const Cell item = self.items[*position];
  Splice(store, self, *position, 1, {});
  return item;
}

NativeResult PopLeft(Store& store, Sequence& self, NativeArguments /*none*/) {
  return PopAt(store, self, std::array{Cell::Int(0)});
}

NativeResult InsertAt(Store& store, Sequence& self, NativeArguments arguments) {
  if (arguments[0].tag != store::Tag::kInt) return std::nullopt;
  const int64_t index = arguments[0].bits;
  return Splice(store, self,
                std::clamp<int64_t>(index < 0 ? index + self.head.size : index, 0, self.head.size),
                0, arguments.subspan(1));
}

NativeResult ClearAll(Store& /*store*/, Sequence& self, NativeArguments /*none*/) {
  self.head.size = 0;
  return NoneCell();
}

NativeResult ReverseAll(Store& /*store*/, Sequence& self, NativeArguments /*none*/) {
  std::ranges::reverse(self.cells());
  return NoneCell();
}

// Its size if the item is absent.
std::optional<int64_t> Search(const Store& store, std::span<const Cell> items, Cell wanted) {
  const bool is_text = wanted.IsReal(&PyUnicode_Type);
  for (int64_t index = 0; index < std::ssize(items); ++index) {
    if (is_text && items[index].IsReal(&PyUnicode_Type) &&
        PyObject_Hash(items[index].handle()) != PyObject_Hash(wanted.handle()))
      continue;
    const std::optional<bool> is_it = store::AreEqual(store, items[index], wanted);
    if (is_it.value_or(true)) return is_it.has_value() ? std::optional(index) : std::nullopt;
  }
  return std::ssize(items);
}

NativeResult IndexOf(Store& store, Sequence& self, NativeArguments item) {
  const int64_t index = Search(store, self.cells(), item[0]).value_or(self.head.size);
  return index < self.head.size ? NativeResult(Cell::Int(index)) : std::nullopt;
}

NativeResult RemoveFirst(Store& store, Sequence& self, NativeArguments item) {
  const NativeResult index = IndexOf(store, self, item);
  return index.has_value() ? Splice(store, self, index->bits, 1, {}) : std::nullopt;
}

NativeResult HoldsItem(Store& store, Sequence& self, NativeArguments item) {
  const std::optional<int64_t> index = Search(store, self.cells(), item[0]);
  return index.has_value() ? NativeResult(Cell::Bool(*index < self.head.size)) : std::nullopt;
}

struct Slice {
  Py_ssize_t start;
  Py_ssize_t step;
  Py_ssize_t count;
};

std::optional<Slice> SliceOf(Cell key, int64_t size) {
  if (!key.IsReal(&PySlice_Type)) return std::nullopt;
  const auto* given = reinterpret_cast<const PySliceObject*>(key.handle());
  for (PyObject* part : {given->start, given->stop, given->step}) {
    if (part != Py_None && !store::IntegerOf(store::PlainObject(part))) return std::nullopt;
  }
  Slice slice = {};
  Py_ssize_t stop = 0;
  if (PySlice_Unpack(key.handle(), &slice.start, &stop, &slice.step) < 0) {
    DropError();
    return std::nullopt;
  }
  slice.count = PySlice_AdjustIndices(size, &slice.start, &stop, slice.step);
  return slice;
}

NativeResult GetItems(Store& store, NativeArguments arguments) {
  const Sequence* self = SequenceIn(arguments[0]);
  if (self == nullptr) return std::nullopt;
  if (self->head.kind == store::Kind::kDeque) {
    const std::optional<int64_t> position = PositionIn(*self, arguments[1]);
    return position.has_value() ? NativeResult(self->items[*position]) : std::nullopt;
  }
  const std::optional<Slice> slice = SliceOf(arguments[1], self->head.size);
  if (!slice.has_value()) return std::nullopt;
  Sequence& taken = store.NewSequence(&PyList_Type, {});
  store.Reserve(taken, 0, slice->count);
  taken.head.size = slice->count;
  for (int64_t i = 0; i < slice->count; ++i)
    taken.items[i] = self->items[slice->start + (i * slice->step)];
  return Cell::Of(&taken);
}

// With no second argument, it deletes.
NativeResult SetItems(Store& store, Sequence& self, NativeArguments arguments) {
  if (self.head.kind == store::Kind::kDeque) {
    const std::optional<int64_t> position = PositionIn(self, arguments[0]);
    if (!position.has_value() || arguments.size() < 2) return std::nullopt;
    self.items[*position] = arguments[1];
    return NoneCell();
  }
  const std::optional<Slice> slice = SliceOf(arguments[0], self.head.size);
  if (!slice.has_value()) return std::nullopt;
  const std::optional<Cells> items = arguments.size() < 2 ? Cells() : CellsOf(store, arguments[1]);
  if (!items.has_value()) return std::nullopt;
  if (slice->step == 1) return Splice(store, self, slice->start, slice->count, *items);
  if (std::ssize(*items) != slice->count) return std::nullopt;
  for (int64_t i = 0; i < slice->count; ++i)
    self.items[slice->start + (i * slice->step)] = (*items)[i];
  return NoneCell();
}

NativeResult ListOf(Store& store, NativeArguments iterable) {
  if (const Sequence* source = SequenceIn(iterable[0]))
    return NewNativeList(store, source->cells());
  // A copy of a real list is quickest as a real one.
  if (iterable[0].IsReal(&PyList_Type)) return std::nullopt;
  const std::optional<Cells> items = CellsOf(store, iterable[0]);
  return items.has_value() ? NativeResult(NewNativeList(store, *items)) : std::nullopt;
}

NativeResult TupleOf(Store& store, Sequence& self, NativeArguments /*none*/) {
  if (self.head.size > store::kMostFields) return std::nullopt;
  return Cell::Of(store.NewRecord(store::Kind::kTuple, &PyTuple_Type, self.cells()));
}

NativeResult DequeOf(Store& store, NativeArguments arguments) {
  const Cell limit = arguments[1];
  if (limit.handle() != Py_None && (limit.tag != store::Tag::kInt || limit.bits < 0))
    return std::nullopt;
  // It may keep only a few of very many.
  if (limit.handle() != Py_None && arguments[0].IsReal(&PyRange_Type)) return std::nullopt;
  Sequence& deque = store.NewSequence(DequeType(), {}, limit.handle() == Py_None ? -1 : limit.bits);
  return ExtendBy(store, deque, arguments) ? NativeResult(Cell::Of(&deque)) : std::nullopt;
}

NativeResult Concatenated(Store& store, NativeArguments lists) {
  const NativeResult both =
      IsList(lists[0]) && IsList(lists[1]) ? ListOf(store, lists) : std::nullopt;
  if (both.has_value()) ExtendBy(store, *SequenceIn(*both), lists.subspan(1));
  return both;
}

NativeResult Repeated(Store& store, NativeArguments arguments) {
  const int side = IsList(arguments[0]) ? 0 : 1;
  if (!IsList(arguments[side]) || arguments[1 - side].tag != store::Tag::kInt) return std::nullopt;
  const Cells once = CellsOf(store, arguments[side]).value_or(Cells());
  int64_t size = 0;
  if (__builtin_mul_overflow(std::ssize(once),
                             std::max<int64_t>(int64_t{arguments[1 - side].bits}, 0), &size))
    return std::nullopt;
  Sequence& list = store.NewSequence(&PyList_Type, {});
  store.Reserve(list, 0, size);
  list.head.size = size;
  if (once.size() == 1) std::ranges::fill(list.cells(), once[0]);
  for (Cell* next = list.items; once.size() > 1 && next != list.items + size;)
    next = std::ranges::copy(once, next).out;
  return Cell::Of(&list);
}

template <typename Item, typename Key>
bool SortAsAsked(const Store& store, std::span<Item> items, Key key, NativeArguments reverse) {
  if (!reverse.empty() && reverse[0].tag != store::Tag::kBool) return false;
  return store::SortStably(store, items, key, !reverse.empty() && reverse[0].bits != 0);
}

NativeResult SortedList(Store& store, NativeArguments arguments) {
  const NativeResult list = ListOf(store, arguments);
  const bool is_done = list.has_value() && SortAsAsked(store, SequenceIn(*list)->cells(),
                                                       std::identity(), arguments.subspan(1));
  return is_done ? list : std::nullopt;
}

NativeResult SortInPlace(Store& store, Sequence& self, NativeArguments reverse) {
  if (!SortAsAsked(store, self.cells(), std::identity(), reverse)) return std::nullopt;
  return NoneCell();
}

NativeResult SortedByKeys(Store& store, NativeArguments arguments) {
  const std::optional<Cells> keys = CellsOf(store, arguments[0]);
  std::optional<Cells> items = CellsOf(store, arguments[1]);
  if (!keys.has_value() || !items.has_value()) return std::nullopt;
  using Pair = std::pair<Cell, Cell>;
  std::vector<Pair> pairs;
  for (size_t i = 0; i < keys->size(); ++i) pairs.emplace_back((*keys)[i], (*items)[i]);
  if (!SortAsAsked(store, std::span(pairs), std::mem_fn(&Pair::first), arguments.subspan(2)))
    return std::nullopt;
  std::ranges::transform(pairs, items->begin(), &Pair::second);
  return NewNativeList(store, *items);
}

// The items where they lie, or else in `made`.
std::optional<std::span<const Cell>> CellsIn(Store& store, Cell iterable,
                                             std::optional<Cells>& made) {
  if (const Sequence* self = SequenceIn(iterable)) return self->cells();
  made = CellsOf(store, iterable);
  return made.has_value() ? std::optional<std::span<const Cell>>(*made) : std::nullopt;
}

template <bool kIsLeast>
NativeResult Extreme(Store& store, NativeArguments iterable) {
  std::optional<Cells> made;
  const std::optional<std::span<const Cell>> items = CellsIn(store, iterable[0], made);
  if (!items.has_value() || items->empty()) return std::nullopt;
  Cell best = items->front();
  for (const Cell item : items->subspan(1)) {
    const std::optional<bool> wins =
        store::IsBefore(store, kIsLeast ? item : best, kIsLeast ? best : item);
    if (!wins.has_value()) return std::nullopt;
    if (*wins) best = item;
  }
  return best;
}

// Of Python's ints and floats. The ints before the first float are added exactly.
NativeResult Total(Store& store, NativeArguments iterable) {
  using store::Tag;
  std::optional<Cells> made;
  const std::optional<std::span<const Cell>> items = CellsIn(store, iterable[0], made);
  if (!items.has_value()) return std::nullopt;
  int64_t whole = 0;
  double sum = 0;
  double lost = 0;
  bool is_float = false;
  for (const Cell given : *items) {
    if (is_float && given.tag == Tag::kFloat && !cpython::kSumCompensatesFloats) {
      sum += std::bit_cast<double>(int64_t{given.bits});
      continue;
    }
    const Cell item = store::Plain(given);
    if (item.tag == Tag::kObject || item.tag > Tag::kFloat) return std::nullopt;
    const double term = item.tag == Tag::kFloat ? std::bit_cast<double>(int64_t{item.bits})
                                                : static_cast<double>(item.bits);
    if (!is_float) {
      is_float = item.tag == Tag::kFloat;
      if (is_float) sum = static_cast<double>(whole) + term;
      if (!is_float && __builtin_add_overflow(whole, int64_t{item.bits}, &whole))
        return std::nullopt;
      continue;
    }
    const double next = sum + term;
    if (item.tag == Tag::kFloat ? cpython::kSumCompensatesFloats
                                : cpython::kSumCompensatesAllNumbers)
      lost += std::abs(sum) >= std::abs(term) ? (sum - next) + term : (term - next) + sum;
    sum = next;
  }
  if (lost != 0 && std::isfinite(lost)) sum += lost;
  Cell total = Cell::Int(whole);
  if (is_float && !TryToUnbox(Tag::kFloat, std::bit_cast<int64_t>(sum), total)) return std::nullopt;
  return total;
}

NativeResult PushOnHeap(Store& store, Sequence& self, NativeArguments item) {
  HeapPath path;
  if (!FindPathUp<Cell>(self.cells(), item[0], Ordering(store), path)) return std::nullopt;
  store.Reserve(self, 0, 1);
  self.items[self.head.size++] = item[0];
  Shift(self.items, path, item[0]);
  return NoneCell();
}

NativeResult PopFromHeap(Store& store, Sequence& self, NativeArguments /*none*/) {
  const int64_t rest = self.head.size - 1;
  HeapPath path;
  if (rest < 0 ||
      !FindPathDown<Cell>(self.cells().first(rest), 0, self.items[rest], Ordering(store), path))
    return std::nullopt;
  self.head.size = rest;
  return Shift(self.items, path, self.items[rest]);
}

NativeResult Heapify(Store& store, Sequence& self, NativeArguments /*none*/) {
  Cells items(self.items, self.items + self.head.size);
  HeapPath path;
  for (int64_t top = (self.head.size / 2) - 1; top >= 0; --top) {
    if (!FindPathDown<Cell>(items, top, items[top], Ordering(store), path)) return std::nullopt;
    Shift(items.data(), path, items[top]);
  }
  return Splice(store, self, 0, self.head.size, items);
}

}  // namespace

std::span<const NativeCall> CallsOnSequences() {
  using enum NativeCall::Makes;
  static constexpr auto kCalls = std::to_array<NativeCall>({
      {"list", ListOf, 1, 1, kNew},
      {"list.copy", ListOf, 1, 1, kCopy},
      {"deque", DequeOf, 2, 2, kNew},
      {"add", Concatenated, 2, 2, kCopy},
      {"mul", Repeated, 2, 2, kNew},
      {"getitem", GetItems, 2, 2, kCopy},
      {"sorted", SortedList, 1, 2, kCopy},
      {"sorted_by", SortedByKeys, 3, 3, kCopy},
      {"tuple", OnSequence<TupleOf>, 1, 1},
      {"setitem", OnSequence<SetItems>, 3, 3},
      {"delitem", OnSequence<SetItems>, 2, 2},
      {"contains", OnSequence<HoldsItem>, 2, 2},
      {"list.extend", OnSequence<ExtendBy>, 2, 2},
      {"list.insert", OnSequence<InsertAt>, 3, 3},
      {"list.pop", OnSequence<PopAt>, 1, 2},
      {"list.clear", OnSequence<ClearAll>, 1, 1},
      {"list.reverse", OnSequence<ReverseAll>, 1, 1},
      {"list.index", OnSequence<IndexOf>, 2, 2},
      {"list.remove", OnSequence<RemoveFirst>, 2, 2},
      {"list.sort", OnSequence<SortInPlace>, 1, 2},
      {"deque.append", OnSequence<AppendAll>, 2, 2},
      {"deque.appendleft", OnSequence<AppendLeft>, 2, 2},
      {"deque.extend", OnSequence<ExtendBy>, 2, 2},
      {"deque.pop", OnSequence<PopAt>, 1, 1},
      {"deque.popleft", OnSequence<PopLeft>, 1, 1},
      {"deque.clear", OnSequence<ClearAll>, 1, 1},
      {"heappush", OnSequence<PushOnHeap>, 2, 2},
      {"heappop", OnSequence<PopFromHeap>, 1, 1},
      {"heapify", OnSequence<Heapify>, 1, 1},
      {"sum", Total, 1, 1},
      {"min", Extreme<true>, 1, 1},
      {"max", Extreme<false>, 1, 1},
  });
  return kCalls;
}

}  // namespace stillframe::objects
