// Provides overlap tests and copies for strided memory.
//
// NumPy behaves as if an operation read all its inputs before it wrote its output. The launcher
// uses these functions to find where a kernel would not, and to go through a copy there.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace stillframe::runtime {

// A view of an array, which owns nothing. It has at least one axis and one element.
struct Strided {
  char* data;
  const int64_t* extents;
  const int64_t* strides;
  int rank;
  int64_t item_size;
};

// A half-open range of addresses.
struct Span {
  intptr_t begin;
  intptr_t end;

  bool Overlaps(const Span& other) const { return begin < other.end && other.begin < end; }
  void Cover(const Span& other) {
    *this = {std::min(begin, other.begin), std::max(end, other.end)};
  }
  bool operator==(const Span&) const = default;
};

// The smallest range that contains all of the array's elements.
inline Span BytesOf(const Strided& array) {
  const auto start = std::bit_cast<intptr_t>(array.data);
  Span span = {start, start + array.item_size};
  for (int axis = 0; axis < array.rank; ++axis) {
    const int64_t reach = (array.extents[axis] - 1) * array.strides[axis];
    span.begin += std::min<int64_t>(reach, 0);
    span.end += std::max<int64_t>(reach, 0);
  }
  return span;
}

// Whether writing `output` element by element could change an element of `input` that is still to
// be read. May answer true for arrays that only interleave.
bool Interferes(const Strided& output, const Strided& input);

// NumPy copies between vectors whose strides have the same sign without a temporary, choosing only
// the direction. If the strides differ, it can read an element that it has already written. Returns
// whether it would.
bool NumpyCopyReadsItsOwnWrites(const Strided& target, const Strided& source);

// The arrays must have the same extents and item size, and must not overlap.
void Copy(const Strided& target, const Strided& source);

// Copies only the elements of `source` whose bits differ from those of `reference`, so that the
// others are not written at all.
void CopyChanged(const Strided& target, const Strided& source, const Strided& reference);

}  // namespace stillframe::runtime
