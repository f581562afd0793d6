// Hashing and comparing cells as Python would: numbers, strings, tuples of them, and objects that
// go by their identity. There is no answer for anything else, or where Python would raise.
#pragma once

#include <optional>

#include "frame_eval/objects/heap/unboxed_heap.h"

namespace stillframe::heap {

// Equal keys have equal hashes, but not Python's. These two serve numbers and `ir::Word`s alike.
// The first is for an integer or a string's own hash, and a tuple starts from its length.
template <typename Bits>
Bits HashOfBits(Bits bits) {
  return ((bits ^ (bits >> 32)) * 0x9e3779b97f4a7c15) >> 32;
}
template <typename Bits>
Bits HashWithField(Bits so_far, Bits of_field) {
  return HashOfBits((so_far * 0x100000001b3) + of_field);
}
std::optional<uint32_t> HashOf(const UnboxedHeap& heap, TaggedValue key);

// As a container asks, for which an object equals itself.
std::optional<bool> AreEqual(const UnboxedHeap& heap, TaggedValue left, TaggedValue right);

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

// Of a Python int, a bool or one of NumPy's integers that fits.
std::optional<int64_t> IntegerOf(TaggedValue tagged_value);

// The rest takes a key's hash.

// Null if it is absent, and nothing if that cannot be told.
std::optional<Table::Entry*> Find(const UnboxedHeap& heap, const Table& table, TaggedValue key,
                                  uint32_t hash);
// Of a key that is absent.
void Insert(UnboxedHeap& heap, Table& table, Table::Entry entry);
// Into an empty table.
void CopyEntries(UnboxedHeap& heap, const Table& source, Table& table);
inline void Remove(Table& table, Table::Entry& entry) {
  entry.key.tag = entry.value.tag = Tag::kRemoved;
  --table.head.size;
}

}  // namespace stillframe::heap
