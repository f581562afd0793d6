// Implements the built-ins and methods that work on unboxed lists and deques, including those of
// `heapq`. See unboxed_calls.h for how they are called and how they decline.
#include <algorithm>
#include <cmath>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/heap/keys.h"
#include "frame_eval/objects/heap/sorting.h"
#include "frame_eval/objects/operations/families/families.h"
#include "frame_eval/objects/operations/heapq.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/objects/operations/unboxed_calls.h"

namespace stillframe::objects {
namespace {

using heap::Sequence;
using heap::TaggedValue;
using heap::UnboxedHeap;

// Returns null unless the value is an unboxed list or deque.
Sequence* SequenceIn(TaggedValue tagged_value) {
  const heap::Kind kind = tagged_value.kind();
  const bool is_one = kind == heap::Kind::kList || kind == heap::Kind::kDeque;
  return is_one ? &heap::As<Sequence>(tagged_value.unboxed()) : nullptr;
}

// Adapts a method of lists or deques. It declines while the sequence has an unfinished iterator.
template <UnboxedResult (*kMethod)(UnboxedHeap&, Sequence&, UnboxedArguments)>
UnboxedResult OnSequence(UnboxedHeap& heap, UnboxedArguments arguments) {
  Sequence* self = SequenceIn(arguments[0]);
  if (self == nullptr || self->cursors != nullptr) return std::nullopt;
  return kMethod(heap, *self, arguments.subspan(1));
}

bool IsList(TaggedValue tagged_value) {
  return tagged_value.kind() == heap::Kind::kList || tagged_value.IsReal(&PyList_Type);
}

TaggedValue NewUnboxedList(UnboxedHeap& heap, std::span<const TaggedValue> items) {
  return TaggedValue::Of(&heap.NewSequence(&PyList_Type, items));
}

auto Ordering(const UnboxedHeap& heap) {
  return [&heap](TaggedValue left, TaggedValue right) { return heap::IsBefore(heap, left, right); };
}

// Replaces the `count` items from `first` on with `items`.
UnboxedResult Splice(UnboxedHeap& heap, Sequence& self, int64_t first, int64_t count,
                     std::span<const TaggedValue> items) {
  const int64_t size = self.head.size;
  const int64_t added = std::ssize(items) - count;
  if (first == 0 && count < size && (added <= 0 || self.head.kind == heap::Kind::kDeque)) {
    heap.Reserve(self, added, 0);
    self.items -= added;
    self.room += added;
  } else if (added != 0) {
    heap.Reserve(self, 0, added);
    std::memmove(self.items + first + items.size(), self.items + first + count,
                 (size - first - count) * sizeof(TaggedValue));
  }
  std::ranges::copy(items, self.items + first);
  self.head.size += added;
  return TaggedNone();
}

int64_t Excess(const Sequence& self) {
  return self.limit >= 0 ? std::max<int64_t>(self.head.size - self.limit, 0) : 0;
}

UnboxedResult AppendAll(UnboxedHeap& heap, Sequence& self, UnboxedArguments items) {
  Splice(heap, self, self.head.size, 0, items);
  return Excess(self) > 0 ? Splice(heap, self, 0, Excess(self), {}) : TaggedNone();
}

UnboxedResult AppendLeft(UnboxedHeap& heap, Sequence& self, UnboxedArguments item) {
  Splice(heap, self, 0, 0, item);
  self.head.size -= Excess(self);
  return TaggedNone();
}

UnboxedResult ExtendBy(UnboxedHeap& heap, Sequence& self, UnboxedArguments iterable) {
  if (const Sequence* other = SequenceIn(iterable[0]); other != nullptr && other != &self)
    return AppendAll(heap, self, other->tagged_values());
  const std::optional<TaggedValues> items = TaggedValuesOf(heap, iterable[0]);
  return items.has_value() ? AppendAll(heap, self, *items) : std::nullopt;
}

// Returns nothing if the index is not an integer or is out of range.
std::optional<int64_t> PositionIn(const Sequence& self, TaggedValue index) {
  if (index.tag == heap::TagOfNumpy(DType::kBool)) return std::nullopt;
  const int64_t given = heap::IntegerOf(index).value_or(INT64_MAX);
  const int64_t position = given < 0 ? given + self.head.size : given;
  return position >= 0 && position < self.head.size ? std::optional(position) : std::nullopt;
}

UnboxedResult PopAt(UnboxedHeap& heap, Sequence& self, UnboxedArguments index) {
  const std::optional<int64_t> position =
      PositionIn(self, index.empty() ? TaggedValue::Int(-1) : index[0]);
  if (!position.has_value()) return std::nullopt;
  const TaggedValue item = self.items[*position];
  Splice(heap, self, *position, 1, {});
  return item;
}

UnboxedResult PopLeft(UnboxedHeap& heap, Sequence& self, UnboxedArguments /*none*/) {
  return PopAt(heap, self, std::array{TaggedValue::Int(0)});
}

UnboxedResult InsertAt(UnboxedHeap& heap, Sequence& self, UnboxedArguments arguments) {
  if (arguments[0].tag != heap::Tag::kInt) return std::nullopt;
  const int64_t index = arguments[0].bits;
  return Splice(heap, self,
                std::clamp<int64_t>(index < 0 ? index + self.head.size : index, 0, self.head.size),
                0, arguments.subspan(1));
}

UnboxedResult ClearAll(UnboxedHeap& /*heap*/, Sequence& self, UnboxedArguments /*none*/) {
  self.head.size = 0;
  return TaggedNone();
}

UnboxedResult ReverseAll(UnboxedHeap& /*heap*/, Sequence& self, UnboxedArguments /*none*/) {
  std::ranges::reverse(self.tagged_values());
  return TaggedNone();
}

// Returns the index of the item, the size if it is absent, or nothing if a comparison has no
// answer.
std::optional<int64_t> Search(const UnboxedHeap& heap, std::span<const TaggedValue> items,
                              TaggedValue wanted) {
  const bool is_text = wanted.IsReal(&PyUnicode_Type);
  for (int64_t index = 0; index < std::ssize(items); ++index) {
    if (wanted.tag == heap::Tag::kInt && items[index].tag == heap::Tag::kInt) {
      if (items[index].bits == wanted.bits) return index;
      continue;
    }
    if (is_text && items[index].IsReal(&PyUnicode_Type) &&
        PyObject_Hash(items[index].handle()) != PyObject_Hash(wanted.handle()))
      continue;
    const std::optional<bool> is_it = heap::AreEqual(heap, items[index], wanted);
    if (is_it.value_or(true)) return is_it.has_value() ? std::optional(index) : std::nullopt;
  }
  return std::ssize(items);
}

UnboxedResult IndexOf(UnboxedHeap& heap, Sequence& self, UnboxedArguments item) {
  const int64_t index = Search(heap, self.tagged_values(), item[0]).value_or(self.head.size);
  return index < self.head.size ? UnboxedResult(TaggedValue::Int(index)) : std::nullopt;
}

UnboxedResult RemoveFirst(UnboxedHeap& heap, Sequence& self, UnboxedArguments item) {
  const UnboxedResult index = IndexOf(heap, self, item);
  return index.has_value() ? Splice(heap, self, index->bits, 1, {}) : std::nullopt;
}

UnboxedResult HoldsItem(UnboxedHeap& heap, Sequence& self, UnboxedArguments item) {
  const std::optional<int64_t> index = Search(heap, self.tagged_values(), item[0]);
  return index.has_value() ? UnboxedResult(TaggedValue::Bool(*index < self.head.size))
                           : std::nullopt;
}

struct Slice {
  Py_ssize_t start;
  Py_ssize_t step;
  Py_ssize_t count;
};

std::optional<Slice> SliceOf(TaggedValue key, int64_t size) {
  if (key.handle() == nullptr || key.handle()->ob_type != &PySlice_Type) return std::nullopt;
  const auto* real = reinterpret_cast<const PySliceObject*>(key.handle());
  const std::array parts = key.unboxed() != nullptr ? heap::As<UnboxedSlice>(key.unboxed()).parts
                                                    : std::array{heap::PlainObject(real->start),
                                                                 heap::PlainObject(real->stop),
                                                                 heap::PlainObject(real->step)};
  const auto value_of = [&](int part, int64_t otherwise) {
    if (parts[part].tag == heap::Tag::kInt) return std::optional(int64_t{parts[part].bits});
    if (parts[part].tag == heap::TagOfNumpy(DType::kBool)) return std::optional<int64_t>();
    return parts[part].handle() == Py_None ? otherwise : heap::IntegerOf(parts[part]);
  };
  const int64_t step = value_of(2, 1).value_or(0);
  const std::optional<int64_t> start = value_of(0, step < 0 ? INT64_MAX : 0);
  const std::optional<int64_t> end = value_of(1, step < 0 ? INT64_MIN : INT64_MAX);
  if (step == 0 || step == INT64_MIN || !start.has_value() || !end.has_value()) return std::nullopt;
  Slice slice = {.start = *start, .step = step};
  Py_ssize_t stop = *end;
  slice.count = PySlice_AdjustIndices(size, &slice.start, &stop, slice.step);
  return slice;
}

UnboxedResult GetItems(UnboxedHeap& heap, UnboxedArguments arguments) {
  const Sequence* self = SequenceIn(arguments[0]);
  if (self == nullptr) return std::nullopt;
  if (self->head.kind == heap::Kind::kDeque) {
    const std::optional<int64_t> position = PositionIn(*self, arguments[1]);
    return position.has_value() ? UnboxedResult(self->items[*position]) : std::nullopt;
  }
  const std::optional<Slice> slice = SliceOf(arguments[1], self->head.size);
  if (!slice.has_value()) return std::nullopt;
  Sequence& taken = heap.NewSequence(&PyList_Type, {});
  heap.Reserve(taken, 0, slice->count);
  taken.head.size = slice->count;
  for (int64_t i = 0; i < slice->count; ++i)
    taken.items[i] = self->items[slice->start + (i * slice->step)];
  return TaggedValue::Of(&taken);
}

// Assigns to a slice of a list or an item of a deque. With no value, it deletes the slice.
UnboxedResult SetItems(UnboxedHeap& heap, Sequence& self, UnboxedArguments arguments) {
  if (self.head.kind == heap::Kind::kDeque) {
    const std::optional<int64_t> position = PositionIn(self, arguments[0]);
    if (!position.has_value() || arguments.size() < 2) return std::nullopt;
    self.items[*position] = arguments[1];
    return TaggedNone();
  }
  const std::optional<Slice> slice = SliceOf(arguments[0], self.head.size);
  if (!slice.has_value()) return std::nullopt;
  const Sequence* other = arguments.size() < 2 ? nullptr : SequenceIn(arguments[1]);
  if (slice->step == 1 && other != nullptr && other != &self)
    return Splice(heap, self, slice->start, slice->count, other->tagged_values());
  const std::optional<TaggedValues> items =
      arguments.size() < 2 ? TaggedValues() : TaggedValuesOf(heap, arguments[1]);
  if (!items.has_value()) return std::nullopt;
  if (slice->step == 1) return Splice(heap, self, slice->start, slice->count, *items);
  if (std::ssize(*items) != slice->count) return std::nullopt;
  for (int64_t i = 0; i < slice->count; ++i)
    self.items[slice->start + (i * slice->step)] = (*items)[i];
  return TaggedNone();
}

UnboxedResult ListOf(UnboxedHeap& heap, UnboxedArguments iterable) {
  if (const Sequence* source = SequenceIn(iterable[0]))
    return NewUnboxedList(heap, source->tagged_values());
  // A real list is quicker to copy as a real list.
  if (iterable[0].IsReal(&PyList_Type)) return std::nullopt;
  const std::optional<TaggedValues> items = TaggedValuesOf(heap, iterable[0]);
  return items.has_value() ? UnboxedResult(NewUnboxedList(heap, *items)) : std::nullopt;
}

UnboxedResult TupleOf(UnboxedHeap& heap, Sequence& self, UnboxedArguments /*none*/) {
  if (self.head.size > heap::kMostFields) return std::nullopt;
  return TaggedValue::Of(heap.NewRecord(heap::Kind::kTuple, &PyTuple_Type, self.tagged_values()));
}

UnboxedResult DequeOf(UnboxedHeap& heap, UnboxedArguments arguments) {
  const TaggedValue limit = arguments[1];
  if (limit.handle() != Py_None && (limit.tag != heap::Tag::kInt || limit.bits < 0))
    return std::nullopt;
  // A bounded deque may keep only a few items of a huge range, so do not expand that.
  if (limit.handle() != Py_None && arguments[0].IsReal(&PyRange_Type)) return std::nullopt;
  Sequence& deque = heap.NewSequence(DequeType(), {}, limit.handle() == Py_None ? -1 : limit.bits);
  return ExtendBy(heap, deque, arguments) ? UnboxedResult(TaggedValue::Of(&deque)) : std::nullopt;
}

UnboxedResult Concatenated(UnboxedHeap& heap, UnboxedArguments lists) {
  const UnboxedResult both =
      IsList(lists[0]) && IsList(lists[1]) ? ListOf(heap, lists) : std::nullopt;
  if (both.has_value()) ExtendBy(heap, *SequenceIn(*both), lists.subspan(1));
  return both;
}

UnboxedResult Repeated(UnboxedHeap& heap, UnboxedArguments arguments) {
  const int side = IsList(arguments[0]) ? 0 : 1;
  if (!IsList(arguments[side]) || arguments[1 - side].tag != heap::Tag::kInt) return std::nullopt;
  const TaggedValues once = TaggedValuesOf(heap, arguments[side]).value_or(TaggedValues());
  int64_t size = 0;
  if (__builtin_mul_overflow(std::ssize(once),
                             std::max<int64_t>(int64_t{arguments[1 - side].bits}, 0), &size))
    return std::nullopt;
  Sequence& list = heap.NewSequence(&PyList_Type, {});
  heap.Reserve(list, 0, size);
  list.head.size = size;
  if (once.size() == 1) std::ranges::fill(list.tagged_values(), once[0]);
  for (TaggedValue* next = list.items; once.size() > 1 && next != list.items + size;)
    next = std::ranges::copy(once, next).out;
  return TaggedValue::Of(&list);
}

template <typename Item, typename Key>
bool SortAsAsked(const UnboxedHeap& heap, std::span<Item> items, Key key,
                 UnboxedArguments reverse) {
  if (!reverse.empty() && reverse[0].tag != heap::Tag::kBool) return false;
  return heap::SortStably(heap, items, key, !reverse.empty() && reverse[0].bits != 0);
}

UnboxedResult SortedList(UnboxedHeap& heap, UnboxedArguments arguments) {
  const UnboxedResult list = ListOf(heap, arguments);
  const bool is_done = list.has_value() && SortAsAsked(heap, SequenceIn(*list)->tagged_values(),
                                                       std::identity(), arguments.subspan(1));
  return is_done ? list : std::nullopt;
}

UnboxedResult SortInPlace(UnboxedHeap& heap, Sequence& self, UnboxedArguments reverse) {
  if (!SortAsAsked(heap, self.tagged_values(), std::identity(), reverse)) return std::nullopt;
  return TaggedNone();
}

UnboxedResult SortedByKeys(UnboxedHeap& heap, UnboxedArguments arguments) {
  const std::optional<TaggedValues> keys = TaggedValuesOf(heap, arguments[0]);
  std::optional<TaggedValues> items = TaggedValuesOf(heap, arguments[1]);
  if (!keys.has_value() || !items.has_value()) return std::nullopt;
  using Pair = std::pair<TaggedValue, TaggedValue>;
  std::vector<Pair> pairs;
  for (size_t i = 0; i < keys->size(); ++i) pairs.emplace_back((*keys)[i], (*items)[i]);
  if (!SortAsAsked(heap, std::span(pairs), std::mem_fn(&Pair::first), arguments.subspan(2)))
    return std::nullopt;
  std::ranges::transform(pairs, items->begin(), &Pair::second);
  return NewUnboxedList(heap, *items);
}

// Returns the items of a sequence in place, and copies those of another iterable into `made`.
std::optional<std::span<const TaggedValue>> TaggedValuesIn(UnboxedHeap& heap, TaggedValue iterable,
                                                           std::optional<TaggedValues>& made) {
  if (const Sequence* self = SequenceIn(iterable)) return self->tagged_values();
  made = TaggedValuesOf(heap, iterable);
  return made.has_value() ? std::optional<std::span<const TaggedValue>>(*made) : std::nullopt;
}

template <bool kIsLeast>
UnboxedResult Extreme(UnboxedHeap& heap, UnboxedArguments iterable) {
  std::optional<TaggedValues> made;
  const std::optional<std::span<const TaggedValue>> items = TaggedValuesIn(heap, iterable[0], made);
  if (!items.has_value() || items->empty()) return std::nullopt;
  TaggedValue best = items->front();
  for (const TaggedValue item : items->subspan(1)) {
    const std::optional<bool> wins =
        heap::IsBefore(heap, kIsLeast ? item : best, kIsLeast ? best : item);
    if (!wins.has_value()) return std::nullopt;
    if (*wins) best = item;
  }
  return best;
}

// Implements `sum` for Python's ints and floats. The ints before the first float are added exactly.
UnboxedResult Total(UnboxedHeap& heap, UnboxedArguments iterable) {
  using heap::Tag;
  std::optional<TaggedValues> made;
  const std::optional<std::span<const TaggedValue>> items = TaggedValuesIn(heap, iterable[0], made);
  if (!items.has_value()) return std::nullopt;
  int64_t whole = 0;
  double sum = 0;
  double lost = 0;
  bool is_float = false;
  for (const TaggedValue given : *items) {
    if (is_float && given.tag == Tag::kFloat && !cpython::kSumCompensatesFloats) {
      sum += std::bit_cast<double>(int64_t{given.bits});
      continue;
    }
    const TaggedValue item = heap::Plain(given);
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
  TaggedValue total = TaggedValue::Int(whole);
  if (is_float && !TryToUnbox(Tag::kFloat, std::bit_cast<int64_t>(sum), total)) return std::nullopt;
  return total;
}

UnboxedResult PushOnHeap(UnboxedHeap& heap, Sequence& self, UnboxedArguments item) {
  HeapPath path;
  if (!FindPathUp<TaggedValue>(self.tagged_values(), item[0], Ordering(heap), path))
    return std::nullopt;
  heap.Reserve(self, 0, 1);
  self.items[self.head.size++] = item[0];
  Shift(self.items, path, item[0]);
  return TaggedNone();
}

UnboxedResult PopFromHeap(UnboxedHeap& heap, Sequence& self, UnboxedArguments /*none*/) {
  const int64_t rest = self.head.size - 1;
  HeapPath path;
  if (rest < 0 || !FindPathDown<TaggedValue>(self.tagged_values().first(rest), 0, self.items[rest],
                                             Ordering(heap), path))
    return std::nullopt;
  self.head.size = rest;
  return Shift(self.items, path, self.items[rest]);
}

UnboxedResult Heapify(UnboxedHeap& heap, Sequence& self, UnboxedArguments /*none*/) {
  TaggedValues items(self.items, self.items + self.head.size);
  HeapPath path;
  for (int64_t top = (self.head.size / 2) - 1; top >= 0; --top) {
    if (!FindPathDown<TaggedValue>(items, top, items[top], Ordering(heap), path))
      return std::nullopt;
    Shift(items.data(), path, items[top]);
  }
  return Splice(heap, self, 0, self.head.size, items);
}

}  // namespace

std::span<const UnboxedCall> CallsOnSequences() {
  using enum UnboxedCall::Makes;
  static constexpr auto kCalls = std::to_array<UnboxedCall>({
      {"list", ListOf, 1, 1, kNew},
      {"list.copy", ListOf, 1, 1, kCopy},
      {"deque", DequeOf, 2, 2, kNew},
      {"add", Concatenated, 2, 2, kCopy},
      {"mul", Repeated, 2, 2, kNew},
      {"getitem", GetItems, 2, 2, kCopy, &kItemOfDeque},
      {"sorted", SortedList, 1, 2, kCopy},
      {"sorted_by", SortedByKeys, 3, 3, kCopy},
      {"tuple", OnSequence<TupleOf>, 1, 1},
      {"setitem", OnSequence<SetItems>, 3, 3},
      {"delitem", OnSequence<SetItems>, 2, 2},
      {"contains", OnSequence<HoldsItem>, 2, 2},
      {"list.extend", OnSequence<ExtendBy>, 2, 2},
      {"list.insert", OnSequence<InsertAt>, 3, 3},
      {"list.pop", OnSequence<PopAt>, 1, 2, kNothing, &kPopOfLast},
      {"list.clear", OnSequence<ClearAll>, 1, 1},
      {"list.reverse", OnSequence<ReverseAll>, 1, 1},
      {"list.index", OnSequence<IndexOf>, 2, 2},
      {"list.remove", OnSequence<RemoveFirst>, 2, 2},
      {"list.sort", OnSequence<SortInPlace>, 1, 2},
      {"deque.append", OnSequence<AppendAll>, 2, 2, kNothing, &kAppendToDeque},
      {"deque.appendleft", OnSequence<AppendLeft>, 2, 2},
      {"deque.extend", OnSequence<ExtendBy>, 2, 2},
      {"deque.pop", OnSequence<PopAt>, 1, 1, kNothing, &kPopOfLast},
      {"deque.popleft", OnSequence<PopLeft>, 1, 1, kNothing, &kPopOfFirst},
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
