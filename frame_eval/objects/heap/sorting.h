// Sorts items by keys that are tagged values, for `sorted` and `list.sort` on unboxed lists.
//
// If every comparison has an answer, the order is total, and any stable sort gives the same result
// as Python's. So this need not make the same comparisons as CPython does.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "frame_eval/objects/heap/keys.h"
#include "runtime/tuning.h"

namespace stillframe::heap {

// A merge sort stays in bounds even if the comparison gives up part of the way through. It is quick
// on input that is already in order.
template <typename Item, typename Less>
void MergeSort(std::span<Item> items, Less is_before) {
  std::vector<Item> left;
  const auto merge = [&](Item* first, Item* middle, Item* end) {
    if (first == middle || middle == end || !is_before(*middle, middle[-1])) return;
    if (middle - first > tuning::kShortestRunToSearch)
      first = std::upper_bound(first, middle, *middle, is_before);
    left.assign(first, middle);
    auto next = left.begin();
    while (next != left.end() && middle != end)
      *first++ = is_before(*middle, *next) ? *middle++ : *next++;
    std::copy(next, left.end(), first);
  };
  Item* const end = items.data() + items.size();
  const auto falls = [&](const Item& one, const Item& next) { return is_before(next, one); };
  if (std::ranges::adjacent_find(items, std::not_fn(falls)) == items.end())
    return std::reverse(items.data(), end);
  Item* const rest = std::is_sorted_until(items.data(), end, is_before);
  for (ptrdiff_t width = 1; width < end - rest; width *= 2) {
    for (ptrdiff_t start = 0; start + width < end - rest; start += 2 * width)
      merge(rest + start, rest + start + width, rest + std::min(start + (2 * width), end - rest));
  }
  merge(items.data(), rest, end);
}

inline bool IsAscii(TaggedValue tagged_value) {
  return tagged_value.IsReal(&PyUnicode_Type) && PyUnicode_IS_COMPACT_ASCII(tagged_value.handle());
}

// Most strings differ in their first few characters, so those are compared without a call.
inline bool IsAsciiBefore(TaggedValue left, TaggedValue right) {
  const auto text = [](TaggedValue tagged_value) {
    const auto* head = reinterpret_cast<const PyASCIIObject*>(tagged_value.handle());
    return std::string_view(reinterpret_cast<const char*>(head + 1), head->length);
  };
  const std::string_view first = text(left);
  const std::string_view second = text(right);
  for (size_t i = 0; i < std::min({first.size(), second.size(), tuning::kCharactersComparedInLine});
       ++i) {
    if (first[i] != second[i]) return first[i] < second[i];
  }
  return first < second;
}

// Returns false, with nothing changed, if a comparison has no answer.
template <typename Item, typename Key>
bool SortStably(const UnboxedHeap& heap, std::span<Item> items, Key key, bool descends) {
  const auto sort_by = [&](std::span<Item> sorted, auto is_less) {
    if (descends) std::ranges::reverse(sorted);
    MergeSort(sorted,
              [&](const Item& left, const Item& right) { return is_less(key(left), key(right)); });
    if (descends) std::ranges::reverse(sorted);
    return true;
  };
  if (std::ranges::all_of(
          items, [](TaggedValue tagged_value) { return tagged_value.tag == Tag::kFloat; }, key)) {
    return sort_by(items, [](TaggedValue left, TaggedValue right) {
      return std::bit_cast<double>(int64_t{left.bits}) < std::bit_cast<double>(int64_t{right.bits});
    });
  }
  if (std::ranges::all_of(
          items, [](TaggedValue tagged_value) { return tagged_value.tag == Tag::kInt; }, key))
    return sort_by(items,
                   [](TaggedValue left, TaggedValue right) { return left.bits < right.bits; });
  if (std::ranges::all_of(items, IsAscii, key))
    return sort_by(items,
                   [](TaggedValue left, TaggedValue right) { return IsAsciiBefore(left, right); });
  std::vector<Item> copy(items.begin(), items.end());
  bool is_known = true;
  sort_by(copy, [&](TaggedValue left, TaggedValue right) {
    const std::optional<bool> answer = is_known ? IsBefore(heap, left, right) : false;
    is_known &= answer.has_value();
    return answer.value_or(false);
  });
  if (is_known) std::ranges::copy(copy, items.begin());
  return is_known;
}

}  // namespace stillframe::heap
