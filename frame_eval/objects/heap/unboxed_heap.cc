#include "frame_eval/objects/heap/unboxed_heap.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/support/numpy.h"
#include "runtime/platform/headroom.h"
#include "runtime/tuning.h"

namespace stillframe::heap {
namespace {

constexpr int kClassOfSequences = 0;
constexpr int kClassOfTables = 1;

size_t BytesOfClass(int size_class) {
  if (size_class == kClassOfSequences) return sizeof(Sequence);
  return size_class == kClassOfTables ? sizeof(Table) : size_t{16} * size_class;
}

bool IsContainer(const UnboxedObject* unboxed) {
  return unboxed->kind >= Kind::kList && unboxed->kind <= Kind::kSet;
}

// Unlinks the iterators that are dead, so that they no longer make the container escape on a
// change.
void DropDeadCursors(UnboxedObject* container) {
  for (Cursor** link = &CursorsOf(container); *link != nullptr;) {
    if ((*link)->head.mark == UnboxedObject::kMarked) {
      link = &(*link)->next;
    } else {
      *link = (*link)->next;
    }
  }
}

PyObject*& NextSpare(PyObject* spare) {
  return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(spare) + kOffsetOfNextSpare);
}

}  // namespace

size_t UnboxedHeap::Chunk::bytes() const { return count * BytesOfClass(size_class); }

UnboxedObject* UnboxedHeap::Chunk::at(int index) const {
  return reinterpret_cast<UnboxedObject*>(memory.get() + (index * BytesOfClass(size_class)));
}

// NOLINTNEXTLINE(*-member-init): no entry of `reference_buffer_` is read before it is written.
UnboxedHeap::UnboxedHeap(const std::vector<Shape>& shapes, size_t words, KeptObjects& kept,
                         std::span<PyObject* const> inputs)
    : shapes_(shapes),
      kept_(kept),
      inputs_(inputs),
      state_((sizeof(State) / sizeof(int64_t)) + words) {
  // The types of NumPy's scalars are stand-ins until it is loaded.
  static std::array<PyTypeObject*, kTagCount> types = {};
  static std::optional<bool> had_numpy;
  if (std::exchange(had_numpy, HasNumpy()) != HasNumpy()) {
    for (int tag = 0; tag < kTagCount; ++tag) types[tag] = TypeOf(static_cast<Tag>(tag));
  }
  state() = {.next_reference = reference_buffer_.data(),
             .end_of_references = reference_buffer_.data() + reference_buffer_.size(),
             .types = types};
}

UnboxedHeap::~UnboxedHeap() {
  FlushBorrowedReferences();
  for (PyObject* spare : {state().spare_ints, state().spare_floats}) {
    while (const PyRef dead = PyRef::Steal(spare)) {
      // This word gives an int more than one digit, so that CPython does not take it for small.
      spare = std::exchange(NextSpare(spare), std::bit_cast<PyObject*>(int64_t{16}));
    }
  }
  for (const Chunk& chunk : chunks_) {
    for (int i = 0; chunk.size_class <= kClassOfTables && i < chunk.count; ++i)
      FreeMemoryOf(chunk.at(i));
  }
}

const Shape* UnboxedHeap::ShapeOf(const UnboxedObject* unboxed) const {
  if (unboxed->kind < Kind::kShaped) return nullptr;
  return &shapes_[static_cast<int32_t>(unboxed->kind) - static_cast<int32_t>(Kind::kShaped)];
}

void UnboxedHeap::Grow(int64_t bytes) {
  const int64_t size = live_bytes_ + fresh_bytes_ + bytes;
  if (size > std::max(bytes_with_room_, tuning::kLeastHeapBytesToCheck)) {
    if (!runtime::HasHeadroom(2 * size * tuning::kRealBytesForUnboxed)) throw TooLargeToEscape{};
    bytes_with_room_ = 2 * size;
  }
  growth_ += bytes;
  fresh_bytes_ += bytes;
}

void UnboxedHeap::Refill(int size_class) {
  UnboxedObject*& free = state().free[size_class];
  if (!spare_.empty() && !spare_[size_class].empty()) {
    Grow(spare_[size_class].back().second);
    free = spare_[size_class].back().first;
    spare_[size_class].pop_back();
  } else {
    Chunk made = {nullptr, size_class, tuning::kObjectsInFirstChunk << chunks_made_[size_class]};
    Grow(static_cast<int64_t>(made.bytes()));
    made.memory = std::make_unique_for_overwrite<char[]>(made.bytes());  // NOLINT(*-c-arrays)
    const Chunk& chunk = chunks_.emplace_back(std::move(made));
    chunks_made_[size_class] += chunks_made_[size_class] < tuning::kMostChunkDoublings ? 1 : 0;
    for (int i = chunk.count - 1; i >= 0; --i) {
      *chunk.at(i) = {.mark = UnboxedObject::kUnmarked, .kind = Kind::kFree, .next_free = free};
      free = chunk.at(i);
    }
  }
}

UnboxedObject* UnboxedHeap::New(int size_class, Kind kind, PyTypeObject* type) {
  UnboxedObject*& free = state().free[size_class];
  if (free == nullptr) Refill(size_class);
  UnboxedObject* unboxed = std::exchange(free, free->next_free);
  *unboxed = {
      .mark = UnboxedObject::kUnmarked, .kind = kind, .type = type, .size = 0, .real = nullptr};
  return unboxed;
}

void UnboxedHeap::GiveRoom(Table& table, int32_t capacity) {
  Grow(static_cast<int64_t>(Table::BytesFor(capacity)));
  auto* index = static_cast<int32_t*>(blocks_.Allocate(Table::BytesFor(capacity)));
  table.entries = reinterpret_cast<Table::Entry*>(index + (size_t{2} * capacity));
  table.capacity = capacity;
}

UnboxedObject* UnboxedHeap::NewRecord(Kind kind, PyTypeObject* type,
                                      std::span<const TaggedValue> fields) {
  UnboxedObject* record = New(SizeClassOfRecord(fields.size()), kind, type);
  record->size = std::ssize(fields);
  std::ranges::copy(fields, FieldsOf(record).begin());
  return record;
}

Sequence& UnboxedHeap::NewSequence(PyTypeObject* type, std::span<const TaggedValue> items,
                                   int64_t limit) {
  UnboxedObject* head =
      New(kClassOfSequences, type == &PyList_Type ? Kind::kList : Kind::kDeque, type);
  auto& sequence = As<Sequence>(head) = {.head = *head, .limit = limit};
  Reserve(sequence, 0, std::ssize(items));
  std::ranges::copy(items, sequence.items);
  head->size = std::ssize(items);
  return sequence;
}

Table& UnboxedHeap::NewTable(PyTypeObject* type, PyObject* factory) {
  UnboxedObject* head = New(kClassOfTables, type == &PySet_Type ? Kind::kSet : Kind::kDict, type);
  return As<Table>(head) = {.head = *head, .factory = factory};
}

Cursor& UnboxedHeap::NewCursor(Kind kind, PyTypeObject* type, UnboxedObject* source,
                               Cursor::Gives gives) {
  UnboxedObject* head = New(SizeClassOf(sizeof(Cursor)), kind, type);
  auto& cursor = As<Cursor>(head) = {.head = *head, .source = source, .gives = gives};
  if (kind == Kind::kCursor) cursor.next = std::exchange(CursorsOf(source), &cursor);
  return cursor;
}

PyObject* UnboxedHeap::HandleOf(TaggedValue tagged_value) {
  if (tagged_value.tag == Tag::kObject) return tagged_value.handle();
  const auto tag = static_cast<int>(tagged_value.tag);
  UnboxedObject* box = New(SizeClassOfRecord(0), Kind::kBox + tag, state().types[tag]);
  box->size = tagged_value.bits;
  return AsObject(box);
}

void UnboxedHeap::AddSpareNumbers(DType dtype) {
  PyObject*& first = dtype == DType::kInt64 ? state().spare_ints : state().spare_floats;
  if (first != nullptr) return;
  for (int i = 0; i < spares_per_batch_; ++i) {
    PyObject* spare = dtype == DType::kInt64 ? PyLong_FromLongLong(cpython::kIntOfTwoDigits)
                                             : PyFloat_FromDouble(0);
    if (spare == nullptr) return DropError();
    NextSpare(spare) = std::exchange(first, spare);
  }
  spares_per_batch_ = std::min(2 * spares_per_batch_, tuning::kMostSpareNumbers);
}

TaggedValue UnboxedHeap::Keep(PyObject* real) {
  const TaggedValue tagged_value = PlainObject(real);
  if (tagged_value.tag == Tag::kObject) kept_.push_back(PyRef::Borrow(real));
  return tagged_value;
}

void UnboxedHeap::Reserve(Sequence& sequence, int64_t before, int64_t after) {
  const int64_t size = sequence.head.size;
  const int64_t in_front = sequence.items - sequence.memory;
  if (in_front >= before && sequence.room - size >= after) return;
  if (after > PTRDIFF_MAX / 1024) throw std::bad_alloc();
  // An empty sequence that gets several items at once is unlikely to grow further.
  const int64_t slack = size == 0 && after > 1 ? 0 : (size / 2) + 4;
  const int64_t front = before > 0 ? before + slack : 0;
  const int64_t capacity = std::max(front + size + after + slack, in_front + sequence.room);
  if (capacity > in_front + sequence.room) {
    Grow(static_cast<int64_t>((capacity - in_front - sequence.room) * sizeof(TaggedValue)));
    sequence.memory = static_cast<TaggedValue*>(
        blocks_.Enlarge(sequence.memory, (in_front + sequence.room) * sizeof(TaggedValue),
                        capacity * sizeof(TaggedValue)));
  }
  sequence.items = sequence.memory + front;
  if (front != in_front)
    std::memmove(sequence.items, sequence.memory + in_front, size * sizeof(TaggedValue));
  sequence.room = capacity - front;
}

void UnboxedHeap::FreeMemoryOf(UnboxedObject* unboxed) {
  if (unboxed->kind == Kind::kList || unboxed->kind == Kind::kDeque) {
    const auto& sequence = As<Sequence>(unboxed);
    const int64_t capacity = sequence.items - sequence.memory + sequence.room;
    // Escaping may have shrunk the block.
    if (sequence.head.real != nullptr) return std::free(sequence.memory);
    blocks_.Free(sequence.memory, capacity * sizeof(TaggedValue));
  }
  if (unboxed->kind == Kind::kDict || unboxed->kind == Kind::kSet) FreeRoom(As<Table>(unboxed));
}

void UnboxedHeap::FlushBorrowedReferences() {
  for (PyObject* loan : std::span(reference_buffer_.data(),
                                  std::exchange(state().next_reference, reference_buffer_.data())))
    kept_.push_back(PyRef::Steal(loan));
}

void UnboxedHeap::Mark(PyObject* handle, std::vector<UnboxedObject*>& pending) {
  if (handle == nullptr) return;
  if (!IsUnboxed(handle)) {
    if (kept_.empty() || kept_.back().get() != handle) kept_.push_back(PyRef::Borrow(handle));
    return;
  }
  auto* unboxed = reinterpret_cast<UnboxedObject*>(handle);
  if (std::exchange(unboxed->mark, UnboxedObject::kMarked) != UnboxedObject::kMarked)
    pending.push_back(unboxed);
}

void UnboxedHeap::MarkParts(UnboxedObject* unboxed, std::vector<UnboxedObject*>& pending) {
  const auto mark = [&](std::span<const TaggedValue> tagged_values) {
    for (const TaggedValue& tagged_value : tagged_values) {
      if (tagged_value.tag == Tag::kObject) Mark(tagged_value.handle(), pending);
    }
    live_bytes_ += static_cast<int64_t>(tagged_values.size_bytes());
  };
  live_bytes_ += sizeof(UnboxedObject);
  Mark(unboxed->real, pending);
  if (unboxed->kind == Kind::kTuple || unboxed->kind >= Kind::kShaped) {
    mark(FieldsOf(unboxed));
  } else if (unboxed->kind == Kind::kList || unboxed->kind == Kind::kDeque) {
    mark(As<Sequence>(unboxed).tagged_values());
  } else if (unboxed->kind == Kind::kDict || unboxed->kind == Kind::kSet) {
    for (const Table::Entry& entry : As<Table>(unboxed).all())
      mark(std::array{entry.key, entry.value});
  } else if (unboxed->kind == Kind::kView || unboxed->kind == Kind::kCursor) {
    Mark(AsObject(As<Cursor>(unboxed).source), pending);
  }
}

void UnboxedHeap::Sweep() {
  blocks_.Clear();
  state().free = {};
  spare_.assign(kSizeClasses, {});
  std::erase_if(chunks_, [this](const Chunk& chunk) {
    UnboxedObject* free = nullptr;
    int count = 0;
    for (int i = chunk.count - 1; i >= 0; --i) {
      UnboxedObject* unboxed = chunk.at(i);
      if (std::exchange(unboxed->mark, UnboxedObject::kUnmarked) == UnboxedObject::kMarked)
        continue;
      FreeMemoryOf(unboxed);
      unboxed->kind = Kind::kFree;
      unboxed->next_free = std::exchange(free, unboxed);
      ++count;
    }
    // Keep only as many empty chunks as are likely to be needed before the next collection.
    if (count == chunk.count) fresh_bytes_ -= static_cast<int64_t>(chunk.bytes());
    if (count == chunk.count && fresh_bytes_ < 0) return true;
    if (count > 0)
      spare_[chunk.size_class].emplace_back(free, count * BytesOfClass(chunk.size_class));
    return false;
  });
}

KeptObjects UnboxedHeap::Collect(absl::Span<const int64_t> roots) {
  FlushBorrowedReferences();
  KeptObjects before = std::exchange(kept_, {});
  kept_.reserve(before.size());
  live_bytes_ = 0;
  std::vector<UnboxedObject*> pending;
  std::vector<UnboxedObject*> iterated;
  for (const int64_t root : roots) Mark(reinterpret_cast<PyObject*>(root), pending);
  while (!pending.empty()) {
    UnboxedObject* unboxed = pending.back();
    pending.pop_back();
    MarkParts(unboxed, pending);
    if (IsContainer(unboxed) && unboxed->kind != Kind::kList && CursorsOf(unboxed) != nullptr)
      iterated.push_back(unboxed);
  }
  std::ranges::for_each(iterated, DropDeadCursors);
  Sweep();
  fresh_bytes_ = 0;
  live_references_ = kept_.size();
  return before;
}

}  // namespace stillframe::heap
