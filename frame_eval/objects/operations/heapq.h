// Implements the functions of `heapq` so that they can decline without having changed the heap.
//
// `heapq` moves items as it compares them, but an operation must have no effect if a comparison
// turns out to need the user's code. So these first find the whole path that an item takes, and
// only then move anything. The templates serve both real and unboxed lists.
#pragma once

#include <optional>

#include "absl/container/inlined_vector.h"
#include "frame_eval/support/python.h"

namespace stillframe::objects {

// These replace `heappush` and `heappop` for real lists. They raise `TypeError` to decline.
PyRef HeapPushFunction();
PyRef HeapPopFunction();

// The positions along which items move. The functions that find one return false if `is_before`
// has no answer for some pair.
using HeapPath = absl::InlinedVector<Py_ssize_t, 32>;

// Finds the path from the end of the heap up to where a new item belongs.
template <typename Item, typename IsBefore>
bool FindPathUp(std::span<const Item> heap, Item item, IsBefore is_before, HeapPath& path) {
  for (path = {std::ssize(heap)}; path.back() > 0;) {
    const Py_ssize_t parent = (path.back() - 1) / 2;
    const std::optional<bool> rises = is_before(item, heap[parent]);
    if (!rises.value_or(false)) return rises.has_value();
    path.push_back(parent);
  }
  return true;
}

// Finds the path from `top` down to where the item that replaces it belongs.
template <typename Item, typename IsBefore>
bool FindPathDown(std::span<const Item> heap, Py_ssize_t top, Item item, IsBefore is_before,
                  HeapPath& path) {
  path = {top};
  for (Py_ssize_t child = (2 * top) + 1; child < std::ssize(heap); child = (2 * child) + 1) {
    const std::optional<bool> takes_left =
        child + 1 < std::ssize(heap) ? is_before(heap[child], heap[child + 1]) : true;
    if (!takes_left.has_value()) return false;
    child += *takes_left ? 0 : 1;
    path.push_back(child);
  }
  for (; path.size() > 1; path.pop_back()) {
    const std::optional<bool> rises = is_before(item, heap[path.back()]);
    if (!rises.value_or(false)) return rises.has_value();
  }
  return true;
}

// Moves each item one step towards the start of the path, and puts `last` at its end. Returns the
// item that was at the start.
template <typename Item>
Item Shift(Item* heap, const HeapPath& path, Item last) {
  for (auto place = path.rbegin(); place != path.rend(); ++place) std::swap(heap[*place], last);
  return last;
}

}  // namespace stillframe::objects
