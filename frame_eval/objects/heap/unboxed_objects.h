// Defines the layouts of unboxed objects: the lists, deques, dicts, sets, tuples and instances that
// a run of a region makes. They are cheaper than Python's because they hold numbers unboxed and
// count no references. A real object is built for one only when it escapes.
//
// Compiled code refers to an object by a handle, which is the address of either a real or an
// unboxed object. An unboxed object begins like a real one, so the same code can test the class,
// take the length or read the float of both.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "frame_eval/support/python.h"
#include "runtime/dtype.h"

namespace stillframe::heap {

// Says what a `TaggedValue` holds. `kRemoved` marks a deleted entry of a table, and `kNumpy` plus a
// dtype is a NumPy scalar. A NaN stays an object, since containers compare it by identity.
enum class Tag : uint8_t { kObject, kRemoved, kBool, kInt, kFloat, kNumpy };
inline constexpr int kTagCount =
    static_cast<int>(Tag::kNumpy) + static_cast<int>(DType::kComplex64);

constexpr Tag TagOfNumpy(DType dtype) {
  return static_cast<Tag>(static_cast<int>(Tag::kNumpy) + static_cast<int>(dtype));
}
constexpr Tag TagOfPython(DType dtype) {
  return dtype == DType::kBool ? Tag::kBool : dtype == DType::kInt64 ? Tag::kInt : Tag::kFloat;
}
// The tag must be that of a number.
constexpr DType DTypeOf(Tag tag) {
  if (tag >= Tag::kNumpy)
    return static_cast<DType>(static_cast<int>(tag) - static_cast<int>(Tag::kNumpy));
  return tag == Tag::kBool ? DType::kBool : tag == Tag::kInt ? DType::kInt64 : DType::kFloat64;
}

// The kind lies where a real object has the upper half of its reference count. All kinds are
// negative, which is how `IsUnboxed` tells the two apart.
enum class Kind : int32_t {
  kFree = INT32_MIN,
  kEscaped,  // It only forwards to `real`. A tuple is immutable, so it keeps its kind on escaping.
  kBox,      // Plus a tag: a number that needs a handle because its class is not yet checked.
  kTuple = kBox + kTagCount,
  kList,
  kDeque,
  kDict,
  kSet,
  kView,    // A view of a dict; see `Cursor`.
  kCursor,  // An iterator; see `Cursor`.
  kShaped,  // Plus the number of a `Shape`: an instance or a named tuple.
};

constexpr Kind operator+(Kind kind, int number) {
  return static_cast<Kind>(static_cast<int32_t>(kind) + number);
}

// The header of every unboxed object. It mirrors `PyVarObject`.
struct UnboxedObject {
  // The marks are negative, so that code which adjusts a reference count takes the object to be
  // immortal and leaves it alone.
  static constexpr int32_t kUnmarked = -1;
  static constexpr int32_t kMarked = -2;

  int32_t mark;
  Kind kind;
  PyTypeObject* type;
  int64_t size;  // A box has the bits of its number here.
  union {
    PyObject* real;  // It is null until the object escapes.
    UnboxedObject* next_free;
  };
};

inline bool IsUnboxed(const PyObject* handle) {
  return static_cast<int32_t>(reinterpret_cast<const UnboxedObject*>(handle)->kind) < 0;
}

// An item of an unboxed container: a number or a handle, in nine bytes. `bits` may be misaligned,
// so pass a copy of it to any function that takes a reference.
struct [[gnu::packed]] TaggedValue {
  int64_t bits;  // A narrow number is extended with zeros.
  Tag tag;

  static TaggedValue Of(const void* handle) {
    return {std::bit_cast<int64_t>(handle), Tag::kObject};
  }
  static TaggedValue Int(int64_t number) { return {number, Tag::kInt}; }
  static TaggedValue Bool(bool truth) { return {truth ? 1 : 0, Tag::kBool}; }

  // Null if it is a number.
  PyObject* handle() const {
    return tag == Tag::kObject ? reinterpret_cast<PyObject*>(bits) : nullptr;
  }
  // Null unless it is an unboxed object.
  UnboxedObject* unboxed() const {
    return tag == Tag::kObject && IsUnboxed(handle()) ? reinterpret_cast<UnboxedObject*>(bits)
                                                      : nullptr;
  }
  Kind kind() const { return unboxed() != nullptr ? unboxed()->kind : Kind::kFree; }
  // Whether it is a real object of exactly this class.
  bool IsReal(const PyTypeObject* type) const {
    return tag == Tag::kObject && !IsUnboxed(handle()) && handle()->ob_type == type;
  }
};

// The fields of a tuple or an instance follow its header.
inline std::span<TaggedValue> FieldsOf(UnboxedObject* record) {
  return {reinterpret_cast<TaggedValue*>(record + 1), static_cast<size_t>(record->size)};
}

struct Cursor;

// Statistics for an operation that makes tables or copies of lists. An unboxed one that escapes
// after little use has cost more than a real one would have. If that happens to most of them, the
// operation makes real ones instead.
struct AllocationSite {
  int64_t made = 0;
  int64_t wasted = 0;

  bool pays() const { return 2 * wasted <= made; }
};

// A list or a deque.
struct Sequence {
  UnboxedObject head;
  TaggedValue* items;
  int64_t room;  // The capacity, counted from `items`.
  // The unfinished iterators over a deque. While there are any, a change makes the deque escape.
  Cursor* cursors;
  TaggedValue* memory;  // The start of the allocation, which may lie before `items`.
  int64_t limit;        // A deque's `maxlen`, or -1.
  AllocationSite* origin;

  std::span<TaggedValue> tagged_values() const { return {items, static_cast<size_t>(head.size)}; }
};

// A dict or a set. Removing from a set makes it escape, since a real set's order depends on the
// removals that it has seen.
struct Table {
  struct [[gnu::packed]] Entry {
    TaggedValue key;
    TaggedValue value;
    uint32_t hash;
  };

  UnboxedObject head;
  // The entries are in insertion order. The hash index, with `2 * capacity` buckets, precedes them.
  Entry* entries;
  int32_t used;  // It includes the entries that have been removed.
  int32_t capacity;
  // The unfinished iterators. While there are any, adding or removing a key makes the table escape.
  Cursor* cursors;
  PyObject* factory;  // The factory of a `defaultdict`, which is a built-in class.
  AllocationSite* origin;
  int64_t lookups;

  static size_t BytesFor(int32_t capacity) {
    return capacity * ((2 * sizeof(int32_t)) + sizeof(Entry));
  }
  std::span<Entry> all() const { return {entries, static_cast<size_t>(used)}; }
  int32_t* index() const { return reinterpret_cast<int32_t*>(entries) - (2 * int64_t{capacity}); }
};

// An iterator over a deque or a dict, or a view of a dict. It is never stored in a container.
struct Cursor {
  enum class Gives : uint8_t { kKeys, kValues, kPairs };

  UnboxedObject head;  // Its size is how many items it has given.
  UnboxedObject* source;
  Cursor* next;      // The next iterator over the same source.
  int64_t position;  // It is -1 once the iterator is exhausted.
  Gives gives;
};

template <typename Whole>
Whole& As(UnboxedObject* head) {
  return *reinterpret_cast<Whole*>(head);
}

inline Cursor*& CursorsOf(UnboxedObject* container) {
  return container->kind == Kind::kDeque ? As<Sequence>(container).cursors
                                         : As<Table>(container).cursors;
}

// Exchanges the contents of two real lists.
inline void SwapItemsOfLists(PyObject* first, PyObject* second) {
  auto* left = reinterpret_cast<PyListObject*>(first);
  auto* right = reinterpret_cast<PyListObject*>(second);
  std::swap(left->ob_base.ob_size, right->ob_base.ob_size);
  std::swap(left->ob_item, right->ob_item);
  std::swap(left->allocated, right->allocated);
}

// The class of a number.
PyTypeObject* TypeOf(Tag tag);
// Returns false for a NaN or a complex number, which has to be an object. Any bits above those of
// the number are ignored.
bool TryToUnbox(Tag tag, int64_t bits, TaggedValue& tagged_value);
// Returns a new reference to a real object for the number.
PyObject* MakeNumber(TaggedValue number);

// These give the canonical form of a value: a number is unboxed, and an object that has escaped is
// replaced by the real one.
TaggedValue PlainObject(PyObject* handle);
inline TaggedValue Plain(TaggedValue tagged_value) {
  return tagged_value.tag == Tag::kObject && tagged_value.kind() < Kind::kTuple &&
                 !tagged_value.IsReal(&PyUnicode_Type)
             ? PlainObject(tagged_value.handle())
             : tagged_value;
}

}  // namespace stillframe::heap
