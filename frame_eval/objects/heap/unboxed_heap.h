// The native objects of one run of a region, and the references that it has borrowed in line.
//
// Functions that allocate throw `std::bad_alloc` before they change anything.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "frame_eval/objects/heap/boxes.h"
#include "frame_eval/objects/heap/unboxed_objects.h"
#include "frame_eval/support/references.h"

namespace stillframe::heap {

inline constexpr int kMostFields = 64;

// The attributes of instances, in order. A named tuple has a shape of its class's own, with none.
struct Shape {
  std::vector<PyObject*> names;
  int named_tuple_class = -1;  // An input.

  bool operator==(const Shape&) const = default;
};

// Objects of one size come from one list. Those that own memory have the first two.
constexpr int SizeClassOf(size_t bytes) { return static_cast<int>((bytes + 15) / 16); }
constexpr int SizeClassOfRecord(size_t fields) {
  return SizeClassOf(sizeof(UnboxedObject) + (fields * sizeof(TaggedValue)));
}
inline constexpr int kSizeClasses = SizeClassOfRecord(kMostFields) + 1;

// What shortcuts work on. Words of their own follow it.
struct State {
  int64_t holds_gil = 1;
  int64_t may_release_anything = 0;  // No object that the run can come by has a finaliser.
  int64_t has_seen_infinity = 0;
  // Where to note a real object whose count has been raised.
  PyObject** next_loan = nullptr;
  PyObject** end_of_loans = nullptr;
  std::array<UnboxedObject*, kSizeClasses> free = {};
  std::array<PyTypeObject*, kTagCount> types = {};
};

// Thrown in place of growing, if there would then be no memory left to build the real objects.
struct TooLargeToEscape {};

class UnboxedHeap {
 public:
  // The real objects that cells refer to are in `kept`, or outlive the run.
  UnboxedHeap(const std::vector<Shape>& shapes, size_t words, KeptObjects& kept,
              std::span<PyObject* const> inputs);
  UnboxedHeap(const UnboxedHeap&) = delete;
  UnboxedHeap& operator=(const UnboxedHeap&) = delete;
  ~UnboxedHeap();

  State& state() { return *reinterpret_cast<State*>(state_.data()); }
  int64_t* words() { return reinterpret_cast<int64_t*>(&state() + 1); }
  // Null unless it is an instance or a named tuple.
  const Shape* ShapeOf(const UnboxedObject* unboxed) const;
  bool IsTuple(const UnboxedObject* unboxed) const {
    return unboxed->kind == Kind::kTuple ||
           (unboxed->kind >= Kind::kShaped && ShapeOf(unboxed)->named_tuple_class >= 0);
  }

  UnboxedObject* NewRecord(Kind kind, PyTypeObject* type, std::span<const TaggedValue> fields);
  Sequence& NewSequence(PyTypeObject* type, std::span<const TaggedValue> items, int64_t limit = -1);
  Table& NewTable(PyTypeObject* type, PyObject* factory = nullptr);
  Cursor& NewCursor(Kind kind, PyTypeObject* type, UnboxedObject* source, Cursor::Gives gives);
  // Boxes a number.
  PyObject* HandleOf(TaggedValue tagged_value);
  // After this, boxing one does not throw.
  void ReserveBox() {
    if (state().free[SizeClassOfRecord(0)] == nullptr) Refill(SizeClassOfRecord(0));
  }
  // Of a real object that nothing else may keep alive.
  TaggedValue Keep(PyObject* real);

  // Makes room for so many more items, before the first and after the last.
  void Reserve(Sequence& sequence, int64_t before, int64_t after);
  // The memory is given back with `std::free`.
  void* Allocate(size_t bytes);

  // Gives shortcuts room for more loans.
  void FlushBorrowedReferences();
  // How much has been allocated since the last time that this was asked.
  int64_t TakeGrowth() { return std::exchange(growth_, 0); }

  // Whether the time of a collection would be small beside that of making what may be dead.
  bool IsWorthCollecting(int64_t kept_bytes) const;
  // Frees what the roots do not lead to. Leaves only what they do in `kept`, and returns the rest.
  KeptObjects Collect(absl::Span<const int64_t> roots);

  // escape.cc. The real object, borrowed, which is built if it has not been. Null with an error set
  // if memory ran out, as it then is for all others.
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
  static void FreeMemoryOf(UnboxedObject* unboxed);
  PyObject* EscapeUnboxed(PyObject* handle);
  PyRef Box(TaggedValue number);

  const std::vector<Shape>& shapes_;
  KeptObjects& kept_;
  std::span<PyObject* const> inputs_;
  std::vector<int64_t> state_;
  std::array<PyObject*, 256> loans_;
  std::vector<Chunk> chunks_;
  std::array<uint8_t, kSizeClasses> chunks_made_ = {};
  // By size class, the free lists of swept chunks, and their bytes.
  std::vector<std::vector<std::pair<UnboxedObject*, int64_t>>> spare_;
  int64_t growth_ = 0;
  int64_t fresh_bytes_ = 0;      // Since the last collection.
  int64_t live_bytes_ = 0;       // At it.
  int64_t bytes_with_room_ = 0;  // Up to this size, it is known that all of it can escape.
  size_t live_references_ = 0;
  std::unique_ptr<Boxes> boxes_;
  int64_t escapes_ = 0;
  int64_t escaped_items_ = 0;
  bool has_failed_ = false;
};

}  // namespace stillframe::heap
