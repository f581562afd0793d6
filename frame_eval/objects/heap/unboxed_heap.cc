#include "frame_eval/objects/heap/unboxed_heap.h"
#include "runtime/platform/headroom.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace stillframe::store {
namespace {

constexpr int kClassOfSequences = 0;
constexpr int kClassOfTables = 1;
// Chunks double from the first, so that a short run touches little memory.
constexpr int kFirstChunk = 8;
constexpr int kMostDoublings = 7;
constexpr int64_t kLeastCollectedBytes = 256 << 10;
constexpr int64_t kBytesOfReference = 32;
// A cell of 9 bytes becomes a pointer and a number of 32.
constexpr int64_t kRealBytesForNative = 5;
constexpr int64_t kLeastCheckedBytes = 256 << 10;

size_t BytesOfClass(int size_class) {
  if (size_class == kClassOfSequences) return sizeof(Sequence);
  return size_class == kClassOfTables ? sizeof(Table) : size_t{16} * size_class;
}

bool IsContainer(const Native* native) {
  return native->kind >= Kind::kList && native->kind <= Kind::kSet;
}

// An iterator that is gone no longer stands in the way of a change.
void DropDeadCursors(Native* container) {
  for (Cursor** link = &CursorsOf(container); *link != nullptr;) {
    if ((*link)->head.mark == Native::kMarked) {
      link = &(*link)->next;
    } else {
      *link = (*link)->next;
    }
  }
}

}  // namespace

size_t Store::Chunk::bytes() const { return count * BytesOfClass(size_class); }

Native* Store::Chunk::at(int index) const {
  return reinterpret_cast<Native*>(memory.get() + (index * BytesOfClass(size_class)));
}

// NOLINTNEXTLINE(*-member-init): no loan is read before it is written.
Store::Store(const std::vector<Shape>& shapes, size_t words, KeptObjects& kept,
             std::span<PyObject* const> inputs)
    : shapes_(shapes),
      kept_(kept),
      inputs_(inputs),
      state_((sizeof(State) / sizeof(int64_t)) + words) {
  static const auto types = [] {
    std::array<PyTypeObject*, kTagCount> all = {};
    for (int tag = 0; tag < kTagCount; ++tag) all[tag] = TypeOf(static_cast<Tag>(tag));
    return all;
  }();
  state() = {
      .next_loan = loans_.data(), .end_of_loans = loans_.data() + loans_.size(), .types = types};
}

Store::~Store() {
  SettleLoans();
  for (const Chunk& chunk : chunks_) {
    for (int i = 0; chunk.size_class <= kClassOfTables && i < chunk.count; ++i)
      FreeMemoryOf(chunk.at(i));
  }
}

const Shape* Store::ShapeOf(const Native* native) const {
  if (native->kind < Kind::kShaped) return nullptr;
  return &shapes_[static_cast<int32_t>(native->kind) - static_cast<int32_t>(Kind::kShaped)];
}

void Store::Grow(int64_t bytes) {
  const int64_t size = live_bytes_ + fresh_bytes_ + bytes;
  if (size > std::max(bytes_with_room_, kLeastCheckedBytes)) {
    if (!runtime::HasHeadroom(2 * size * kRealBytesForNative)) throw TooLargeToEscape{};
    bytes_with_room_ = 2 * size;
  }
  growth_ += bytes;
  fresh_bytes_ += bytes;
}

void Store::Refill(int size_class) {
  Native*& free = state().free[size_class];
  if (!spare_.empty() && !spare_[size_class].empty()) {
    Grow(spare_[size_class].back().second);
    free = spare_[size_class].back().first;
    spare_[size_class].pop_back();
  } else {
    Chunk made = {nullptr, size_class, kFirstChunk << chunks_made_[size_class]};
    Grow(static_cast<int64_t>(made.bytes()));
    made.memory = std::make_unique_for_overwrite<char[]>(made.bytes());  // NOLINT(*-c-arrays)
    const Chunk& chunk = chunks_.emplace_back(std::move(made));
    chunks_made_[size_class] += chunks_made_[size_class] < kMostDoublings ? 1 : 0;
    for (int i = chunk.count - 1; i >= 0; --i) {
      *chunk.at(i) = {.mark = Native::kUnmarked, .kind = Kind::kFree, .next_free = free};
      free = chunk.at(i);
    }
  }
}

Native* Store::New(int size_class, Kind kind, PyTypeObject* type) {
  Native*& free = state().free[size_class];
  if (free == nullptr) Refill(size_class);
  Native* native = std::exchange(free, free->next_free);
  *native = {.mark = Native::kUnmarked, .kind = kind, .type = type, .size = 0, .real = nullptr};
  return native;
}

void* Store::Allocate(size_t bytes) {
  Grow(static_cast<int64_t>(bytes));
  void* memory = std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

Native* Store::NewRecord(Kind kind, PyTypeObject* type, std::span<const Cell> fields) {
  Native* record = New(SizeClassOfRecord(fields.size()), kind, type);
  record->size = std::ssize(fields);
  std::ranges::copy(fields, FieldsOf(record).begin());
  return record;
}

Sequence& Store::NewSequence(PyTypeObject* type, std::span<const Cell> items, int64_t limit) {
  Native* head = New(kClassOfSequences, type == &PyList_Type ? Kind::kList : Kind::kDeque, type);
  auto& sequence = As<Sequence>(head) = {.head = *head, .limit = limit};
  Reserve(sequence, 0, std::ssize(items));
  std::ranges::copy(items, sequence.items);
  head->size = std::ssize(items);
  return sequence;
}

Table& Store::NewTable(PyTypeObject* type, PyObject* factory) {
  Native* head = New(kClassOfTables, type == &PySet_Type ? Kind::kSet : Kind::kDict, type);
  return As<Table>(head) = {.head = *head, .factory = factory};
}

Cursor& Store::NewCursor(Kind kind, PyTypeObject* type, Native* source, Cursor::Gives gives) {
  Native* head = New(SizeClassOf(sizeof(Cursor)), kind, type);
  auto& cursor = As<Cursor>(head) = {.head = *head, .source = source, .gives = gives};
  if (kind == Kind::kCursor) cursor.next = std::exchange(CursorsOf(source), &cursor);
  return cursor;
}

PyObject* Store::HandleOf(Cell cell) {
  if (cell.tag == Tag::kObject) return cell.handle();
  const auto tag = static_cast<int>(cell.tag);
  Native* box = New(SizeClassOfRecord(0), Kind::kBox + tag, state().types[tag]);
  box->size = cell.bits;
  return AsObject(box);
}

Cell Store::Keep(PyObject* real) {
  const Cell cell = PlainObject(real);
  if (cell.tag == Tag::kObject) kept_.push_back(PyRef::Borrow(real));
  return cell;
}

void Store::Reserve(Sequence& sequence, int64_t before, int64_t after) {
  const int64_t size = sequence.head.size;
  const int64_t in_front = sequence.items - sequence.memory;
  if (in_front >= before && sequence.room - size >= after) return;
  if (after > PTRDIFF_MAX / 1024) throw std::bad_alloc();
  // The first time, it is likely to get all that it will ever have.
  const int64_t slack = size == 0 && after > 1 ? 0 : (size / 2) + 4;
  const int64_t front = before > 0 ? before + slack : 0;
  const int64_t capacity = std::max(front + size + after + slack, in_front + sequence.room);
  if (capacity > in_front + sequence.room) {
    Grow(static_cast<int64_t>((capacity - in_front - sequence.room) * sizeof(Cell)));
    void* memory = std::realloc(sequence.memory, capacity * sizeof(Cell));
    if (memory == nullptr) throw std::bad_alloc();
    sequence.memory = static_cast<Cell*>(memory);
  }
  sequence.items = sequence.memory + front;
  if (front != in_front)
    std::memmove(sequence.items, sequence.memory + in_front, size * sizeof(Cell));
  sequence.room = capacity - front;
}

void Store::FreeMemoryOf(Native* native) {
  if (native->kind == Kind::kList || native->kind == Kind::kDeque)
    std::free(As<Sequence>(native).memory);
  if (native->kind == Kind::kDict || native->kind == Kind::kSet)
    std::free(As<Table>(native).index());
}

void Store::SettleLoans() {
  for (PyObject* loan : std::span(loans_.data(), std::exchange(state().next_loan, loans_.data())))
    kept_.push_back(PyRef::Steal(loan));
}

bool Store::IsWorthCollecting(int64_t kept_bytes) const {
  const auto references = static_cast<int64_t>(kept_.size() - live_references_);
  return fresh_bytes_ + kept_bytes + (references * kBytesOfReference) >
         std::max(kLeastCollectedBytes, 2 * live_bytes_);
}

void Store::Mark(PyObject* handle, std::vector<Native*>& pending) {
  if (handle == nullptr) return;
  if (!IsNative(handle)) {
    if (kept_.empty() || kept_.back().get() != handle) kept_.push_back(PyRef::Borrow(handle));
    return;
  }
  auto* native = reinterpret_cast<Native*>(handle);
  if (std::exchange(native->mark, Native::kMarked) != Native::kMarked) pending.push_back(native);
}

void Store::MarkParts(Native* native, std::vector<Native*>& pending) {
  const auto mark = [&](std::span<const Cell> cells) {
    for (const Cell& cell : cells) {
      if (cell.tag == Tag::kObject) Mark(cell.handle(), pending);
    }
    live_bytes_ += static_cast<int64_t>(cells.size_bytes());
  };
  live_bytes_ += sizeof(Native);
  Mark(native->real, pending);
  if (native->kind == Kind::kTuple || native->kind >= Kind::kShaped) {
    mark(FieldsOf(native));
  } else if (native->kind == Kind::kList || native->kind == Kind::kDeque) {
    mark(As<Sequence>(native).cells());
  } else if (native->kind == Kind::kDict || native->kind == Kind::kSet) {
    for (const Table::Entry& entry : As<Table>(native).all())
      mark(std::array{entry.key, entry.value});
  } else if (native->kind == Kind::kView || native->kind == Kind::kCursor) {
    Mark(AsObject(As<Cursor>(native).source), pending);
  }
}

void Store::Sweep() {
  state().free = {};
  spare_.assign(kSizeClasses, {});
  std::erase_if(chunks_, [this](const Chunk& chunk) {
    Native* free = nullptr;
    int count = 0;
    for (int i = chunk.count - 1; i >= 0; --i) {
      Native* native = chunk.at(i);
      if (std::exchange(native->mark, Native::kUnmarked) == Native::kMarked) continue;
      FreeMemoryOf(native);
      native->kind = Kind::kFree;
      native->next_free = std::exchange(free, native);
      ++count;
    }
    // Of those that are empty, as many stay as will be wanted before the next collection.
    if (count == chunk.count) fresh_bytes_ -= static_cast<int64_t>(chunk.bytes());
    if (count == chunk.count && fresh_bytes_ < 0) return true;
    if (count > 0)
      spare_[chunk.size_class].emplace_back(free, count * BytesOfClass(chunk.size_class));
    return false;
  });
}

KeptObjects Store::Collect(absl::Span<const int64_t> roots) {
  SettleLoans();
  KeptObjects before = std::exchange(kept_, {});
  live_bytes_ = 0;
  std::vector<Native*> pending;
  std::vector<Native*> iterated;
  for (const int64_t root : roots) Mark(reinterpret_cast<PyObject*>(root), pending);
  while (!pending.empty()) {
    Native* native = pending.back();
    pending.pop_back();
    MarkParts(native, pending);
    if (IsContainer(native) && native->kind != Kind::kList && CursorsOf(native) != nullptr)
      iterated.push_back(native);
  }
  std::ranges::for_each(iterated, DropDeadCursors);
  Sweep();
  fresh_bytes_ = 0;
  live_references_ = kept_.size();
  return before;
}

}  // namespace stillframe::store
