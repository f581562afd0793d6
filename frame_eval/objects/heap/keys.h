// Hashes and compares tagged values as Python would, and implements the hash table on top of that.
//
// It handles numbers, strings, tuples of them, and objects that compare by identity. For anything
// else, or where Python would raise, a function returns nothing. The caller then lets the container
// escape and leaves the work to CPython.
#pragma once

#include <concepts>
#include <optional>

#include "frame_eval/objects/heap/unboxed_heap.h"

namespace stillframe::heap {

// Equal keys have equal hashes, but these differ from Python's. The two templates work on integers
// and on `ir::Word`s, so that fast paths compute the same hashes. `HashOfBits` takes an integer or
// a string's own hash. A tuple starts from its length and applies `HashWithField` for each field.
// A word is unsigned, and shifting a signed integer would give another hash.
template <typename Bits>
  requires(!std::signed_integral<Bits>)
Bits HashOfBits(Bits bits) {
  return ((bits ^ (bits >> 32)) * 0x9e3779b97f4a7c15) >> 32;
}
inline uint64_t HashOfBits(int64_t bits) { return HashOfBits(static_cast<uint64_t>(bits)); }
template <typename Bits>
  requires(!std::signed_integral<Bits>)
Bits HashWithField(Bits so_far, Bits of_field) {
  return HashOfBits((so_far * 0x100000001b3) + of_field);
}
std::optional<uint32_t> HashOf(const UnboxedHeap& heap, TaggedValue key);

// Tests equality as a container does, so an object always equals itself.
std::optional<bool> AreEqual(const UnboxedHeap& heap, TaggedValue left, TaggedValue right);

// These compute `left < right`. `IsBefore` handles the usual cases in line.
std::optional<bool> IsBeforeInGeneral(const UnboxedHeap& heap, TaggedValue left, TaggedValue right);
inline std::optional<bool> IsBefore(const UnboxedHeap& heap, TaggedValue left, TaggedValue right) {
  const auto lead = [](TaggedValue tagged_value) {
    return tagged_value.kind() == Kind::kTuple && tagged_value.unboxed()->size > 0
               ? FieldsOf(tagged_value.unboxed())[0]
               : tagged_value;
  };
  const TaggedValue first = lead(left);
  const TaggedValue second = lead(right);
  if (left.IsReal(&PyUnicode_Type) && right.IsReal(&PyUnicode_Type))
    return PyUnicode_Compare(left.handle(), right.handle()) < 0;
  if (left.tag == right.tag && first.tag == second.tag) {
    const int64_t a = first.bits;
    const int64_t b = second.bits;
    if (first.tag == Tag::kInt && a != b) return a < b;
    const bool are_doubles = first.tag == Tag::kFloat || first.tag == TagOfNumpy(DType::kFloat64);
    if (are_doubles && std::bit_cast<double>(a) != std::bit_cast<double>(b))
      return std::bit_cast<double>(a) < std::bit_cast<double>(b);
  }
  return IsBeforeInGeneral(heap, left, right);
}

// The value of a Python int, a bool or a NumPy integer, if it fits.
std::optional<int64_t> IntegerOf(TaggedValue tagged_value);

// Returns the entry, null if the key is absent, or nothing if a comparison has no answer. `hash` is
// from `HashOf`.
std::optional<Table::Entry*> Find(const UnboxedHeap& heap, const Table& table, TaggedValue key,
                                  uint32_t hash);
// The key must be absent, and the entry must have its hash.
void Insert(UnboxedHeap& heap, Table& table, Table::Entry entry);
// `table` must be empty.
void CopyEntries(UnboxedHeap& heap, const Table& source, Table& table);
inline void Remove(Table& table, Table::Entry& entry) {
  entry.key.tag = entry.value.tag = Tag::kRemoved;
  --table.head.size;
}

}  // namespace stillframe::heap
