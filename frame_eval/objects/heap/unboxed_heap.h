// Allocates and collects the unboxed objects of one run of a region.
//
// Compiled code counts no references, so dead objects are found by mark and sweep, from the roots
// that a poll supplies. The heap also records the references that fast paths take to real objects.
// A function that allocates throws `std::bad_alloc` before it changes anything.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "frame_eval/objects/heap/block_pool.h"
#include "frame_eval/objects/heap/boxes.h"
#include "frame_eval/objects/heap/unboxed_objects.h"
#include "frame_eval/support/references.h"
#include "runtime/tuning.h"

namespace stillframe::heap {

inline constexpr int kMostFields = 64;

// The attribute names of an unboxed instance, in the order of its fields. Each class of named tuple
// has a shape of its own, with no names.
struct Shape {
  std::vector<PyObject*> names;
  int named_tuple_class = -1;  // The input that is the class.

  bool operator==(const Shape&) const = default;
};

// Each size class has a free list. Classes 0 and 1 are too small for any object, and are used for
// sequences and tables, which own further memory.
constexpr int SizeClassOf(size_t bytes) { return static_cast<int>((bytes + 15) / 16); }
constexpr int SizeClassOfRecord(size_t fields) {
  return SizeClassOf(sizeof(UnboxedObject) + (fields * sizeof(TaggedValue)));
}
inline constexpr int kSizeClasses = SizeClassOfRecord(kMostFields) + 1;

// A spare number holds the link to the next one here, in place of its value.
inline constexpr size_t kOffsetOfNextSpare = sizeof(PyObject);

// The part of the heap that fast paths access. The words of the `HeapPlan` follow it in memory.
struct State {
  int64_t holds_gil = 1;
  // It is known that no object which the run can reach has a finaliser.
  int64_t may_release_anything = 0;
  // An infinite float object has been kept; see `ObjectRuntime::KeepInfinity`.
  int64_t has_seen_infinity = 0;
  // The free part of a buffer in which a fast path records each reference that it takes to a real
  // object.
  PyObject** next_reference = nullptr;
  PyObject** end_of_references = nullptr;
  // Lists of real numbers that nothing refers to, which a fast path can fill in and store.
  PyObject* spare_ints = nullptr;
  PyObject* spare_floats = nullptr;
  std::array<UnboxedObject*, kSizeClasses> free = {};
  std::array<PyTypeObject*, kTagCount> types = {};  // The class of a number, by its tag.
  // A filter for `ExposedObjects`, by the lowest bits that differ between addresses. An object
  // whose entry is 0 is not among them.
  static constexpr int kUnusedBits = 4;
  using Marks = std::array<uint8_t, 64>;
  Marks exposed = {};
};

// This is thrown if growing the heap would leave too little memory to build the real objects.
struct TooLargeToEscape {};

class UnboxedHeap {
 public:
  // Each real object that a tagged value refers to is in `kept`, or outlives the run.
  UnboxedHeap(const std::vector<Shape>& shapes, size_t words, KeptObjects& kept,
              std::span<PyObject* const> inputs);
  UnboxedHeap(const UnboxedHeap&) = delete;
  UnboxedHeap& operator=(const UnboxedHeap&) = delete;
  ~UnboxedHeap();

  State& state() { return *reinterpret_cast<State*>(state_.data()); }
  int64_t* words() { return reinterpret_cast<int64_t*>(&state() + 1); }
  // Returns null unless the object is an instance or a named tuple.
  const Shape* ShapeOf(const UnboxedObject* unboxed) const;
  bool IsTuple(const UnboxedObject* unboxed) const {
    return unboxed->kind == Kind::kTuple ||
           (unboxed->kind >= Kind::kShaped && ShapeOf(unboxed)->named_tuple_class >= 0);
  }

  // A record is a tuple, a named tuple or an instance.
  UnboxedObject* NewRecord(Kind kind, PyTypeObject* type, std::span<const TaggedValue> fields);
  Sequence& NewSequence(PyTypeObject* type, std::span<const TaggedValue> items, int64_t limit = -1);
  Table& NewTable(PyTypeObject* type, PyObject* factory = nullptr);
  Cursor& NewCursor(Kind kind, PyTypeObject* type, UnboxedObject* source, Cursor::Gives gives);
  // Returns an address that stands for the value. A number gets a `Kind::kBox` for that.
  PyObject* HandleOf(TaggedValue tagged_value);
  // Makes sure that the next `HandleOf` does not throw.
  void ReserveBox() {
    if (state().free[SizeClassOfRecord(0)] == nullptr) Refill(SizeClassOfRecord(0));
  }
  // Makes some spare ints or floats, if there are none left and memory allows.
  void AddSpareNumbers(DType dtype);
  // Returns the tagged value of a real object, and keeps the object alive unless it was unboxed.
  TaggedValue Keep(PyObject* real);

  // Makes room for `before` more items at the front and `after` more at the back.
  void Reserve(Sequence& sequence, int64_t before, int64_t after);
  // Gives the table a new index and new entries, and leaves both uninitialised.
  void GiveRoom(Table& table, int32_t capacity);
  void FreeRoom(const Table& table) {
    blocks_.Free(table.index(), Table::BytesFor(table.capacity));
  }

  // Moves the references that fast paths have recorded to `kept`, which empties their buffer.
  void FlushBorrowedReferences();
  // Must precede emptying `kept`, which is allowed if nothing that is still unboxed is in use.
  void PrepareToReleaseAll() {
    if (state().next_reference != reference_buffer_.data()) FlushBorrowedReferences();
    live_references_ = 0;
  }
  // Returns how many bytes have been allocated since the last call.
  int64_t TakeGrowth() { return std::exchange(growth_, 0); }

  bool HasMadeContainers() const { return chunks_made_[0] + chunks_made_[1] > 0; }
  // Whether enough has been allocated since the last collection to make the cost of another small
  // in comparison.
  bool IsWorthCollecting(int64_t kept_bytes) const {
    constexpr int64_t kBytesOfReference = 32;
    const auto references = static_cast<int64_t>(kept_.size() - live_references_);
    return fresh_bytes_ + kept_bytes + (references * kBytesOfReference) >
           std::max(tuning::kLeastCollectedBytes, 2 * live_bytes_);
  }
  // Frees the unboxed objects that the roots do not reach, and leaves only reachable real objects
  // in `kept`. Returns the old contents of `kept`, for the caller to release.
  KeptObjects Collect(absl::Span<const int64_t> roots);

  // Returns the real object for a handle, borrowed, and builds it if necessary (see escape.cc). If
  // memory runs out, this and all later calls for unboxed objects return null with an error set.
  PyObject* Escape(PyObject* handle) { return IsUnboxed(handle) ? EscapeUnboxed(handle) : handle; }
  int64_t escapes() const { return escapes_; }
  int64_t escaped_items() const { return escaped_items_; }

 private:
  class Escaper;

  struct Chunk {
    std::unique_ptr<char[]> memory;  // NOLINT(*-c-arrays)
    int size_class;
    int count;

    size_t bytes() const;
    UnboxedObject* at(int index) const;
  };

  UnboxedObject* New(int size_class, Kind kind, PyTypeObject* type);
  void Grow(int64_t bytes);
  void Refill(int size_class);
  void Mark(PyObject* handle, std::vector<UnboxedObject*>& pending);
  void MarkParts(UnboxedObject* unboxed, std::vector<UnboxedObject*>& pending);
  void Sweep();
  void FreeMemoryOf(UnboxedObject* unboxed);
  PyObject* EscapeUnboxed(PyObject* handle);
  PyRef Box(TaggedValue number);

  const std::vector<Shape>& shapes_;
  KeptObjects& kept_;
  std::span<PyObject* const> inputs_;
  std::vector<int64_t> state_;
  std::array<PyObject*, 256> reference_buffer_;
  std::vector<Chunk> chunks_;
  std::array<uint8_t, kSizeClasses> chunks_made_ = {};
  // For each size class, the free list of each swept chunk and its size in bytes.
  std::vector<std::vector<std::pair<UnboxedObject*, int64_t>>> spare_;
  BlockPool blocks_;
  int spares_per_batch_ = 1;
  int64_t growth_ = 0;
  int64_t fresh_bytes_ = 0;      // Allocated since the last collection.
  int64_t live_bytes_ = 0;       // Found alive by the last collection.
  int64_t bytes_with_room_ = 0;  // Up to this size, the whole heap is known to have room to escape.
  size_t live_references_ = 0;   // The size of `kept_` after the last collection.
  std::unique_ptr<Boxes> boxes_;
  int64_t escapes_ = 0;
  int64_t escaped_items_ = 0;
  bool has_failed_ = false;
};

}  // namespace stillframe::heap
