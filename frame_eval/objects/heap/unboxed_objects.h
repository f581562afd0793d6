// Native objects: the lists, deques, dicts, sets, tuples and instances that a run of a region
// makes. They hold numbers unboxed, count no references, and become Python's own only when they
// escape.
//
// Compiled code has the address of one where it would have a real object's. So each begins as that
// would, and one piece of code can test the class, take the length or read the float of either.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "frame_eval/support/python.h"
#include "runtime/dtype.h"

namespace stillframe::heap {

// NumPy's scalars follow, by their dtype. A NaN is an object, since containers go by its identity.
enum class Tag : uint8_t { kObject, kRemoved, kBool, kInt, kFloat, kNumpy };
inline constexpr int kTagCount =
    static_cast<int>(Tag::kNumpy) + static_cast<int>(DType::kComplex64);

constexpr Tag TagOfNumpy(DType dtype) {
  return static_cast<Tag>(static_cast<int>(Tag::kNumpy) + static_cast<int>(dtype));
}
constexpr Tag TagOfPython(DType dtype) {
  return dtype == DType::kBool ? Tag::kBool : dtype == DType::kInt64 ? Tag::kInt : Tag::kFloat;
}
// Of a number.
constexpr DType DTypeOf(Tag tag) {
  if (tag >= Tag::kNumpy)
    return static_cast<DType>(static_cast<int>(tag) - static_cast<int>(Tag::kNumpy));
  return tag == Tag::kBool ? DType::kBool : tag == Tag::kInt ? DType::kInt64 : DType::kFloat64;
}

// All are negative, where a real object has the upper half of its count of references.
enum class Kind : int32_t {
  kFree = INT32_MIN,
  kEscaped,  // Only `real` counts. A tuple cannot change, and so stays what it is.
  kBox,      // A number whose class has not been looked at yet. Its tag is added.
  kTuple = kBox + kTagCount,
  kList,
  kDeque,
  kDict,
  kSet,
  kView,
  kCursor,
  kShaped,  // An instance or a named tuple. The number of its shape is added.
};

constexpr Kind operator+(Kind kind, int number) {
  return static_cast<Kind>(static_cast<int32_t>(kind) + number);
}

struct UnboxedObject {
  // Negative too, so that it is passed over like an immortal object.
  static constexpr int32_t kUnmarked = -1;
  static constexpr int32_t kMarked = -2;

  int32_t mark;
  Kind kind;
  PyTypeObject* type;
  int64_t size;  // Or a box's bits.
  union {
    PyObject* real;  // Once it has escaped.
    UnboxedObject* next_free;
  };
};

inline bool IsUnboxed(const PyObject* handle) {
  return static_cast<int32_t>(reinterpret_cast<const UnboxedObject*>(handle)->kind) < 0;
}

// Its `bits` may be misaligned, so a function that takes a reference gets a copy.
struct [[gnu::packed]] TaggedValue {
  int64_t bits;  // With zeros above those of the number.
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
  // Null if it is not.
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

// A tuple or an instance. Its cells follow it.
inline std::span<TaggedValue> FieldsOf(UnboxedObject* record) {
  return {reinterpret_cast<TaggedValue*>(record + 1), static_cast<size_t>(record->size)};
}

struct Cursor;

// A place that makes tables, or copies of lists. One that escapes with little use has cost more
// than a real one would have.
struct Origin {
  int64_t made = 0;
  int64_t wasted = 0;

  bool pays() const { return 2 * wasted <= made; }
};

// A list or a deque.
struct Sequence {
  UnboxedObject head;
  TaggedValue* items;
  int64_t room;     // For how many, from `items` on.
  Cursor* cursors;  // Those that have not come to their end. Any change makes it escape.
  TaggedValue* memory;
  int64_t limit;  // A deque's `maxlen`, or -1.
  Origin* origin;

  std::span<TaggedValue> tagged_values() const { return {items, static_cast<size_t>(head.size)}; }
};

// A dict or a set. Removing from a set makes it escape, since its order would depend on that.
struct Table {
  struct [[gnu::packed]] Entry {
    TaggedValue key;
    TaggedValue value;
    uint32_t hash;
  };

  UnboxedObject head;
  Entry* entries;  // In the order of insertion. The index of twice as many places lies before them.
  int32_t used;
  int32_t capacity;
  Cursor* cursors;    // As above, but that values may be replaced.
  PyObject* factory;  // A `defaultdict`'s, which is a built-in class.
  Origin* origin;
  int64_t lookups;

  std::span<Entry> all() const { return {entries, static_cast<size_t>(used)}; }
  int32_t* index() const { return reinterpret_cast<int32_t*>(entries) - (2 * int64_t{capacity}); }
};

// An iterator over a deque or a dict, or a dict's view. No container holds one.
struct Cursor {
  enum class Gives : uint8_t { kKeys, kValues, kPairs };

  UnboxedObject head;  // Its size is how many items it has given.
  UnboxedObject* source;
  Cursor* next;
  int64_t position;  // -1 at its end.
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

// Of two real lists.
inline void SwapItemsOfLists(PyObject* first, PyObject* second) {
  auto* left = reinterpret_cast<PyListObject*>(first);
  auto* right = reinterpret_cast<PyListObject*>(second);
  std::swap(left->ob_base.ob_size, right->ob_base.ob_size);
  std::swap(left->ob_item, right->ob_item);
  std::swap(left->allocated, right->allocated);
}

// The class of a number.
PyTypeObject* TypeOf(Tag tag);
// `bits` may have anything above those of the number. Nothing, if it has to be an object.
bool TryToUnbox(Tag tag, int64_t bits, TaggedValue& tagged_value);
// A new reference.
PyObject* MakeNumber(TaggedValue number);

TaggedValue PlainObject(PyObject* handle);
// The same value, with a number unboxed and the real object in the place of one that has escaped.
inline TaggedValue Plain(TaggedValue tagged_value) {
  return tagged_value.tag == Tag::kObject && tagged_value.kind() < Kind::kTuple
             ? PlainObject(tagged_value.handle())
             : tagged_value;
}

}  // namespace stillframe::heap
