// Overlap tests and copies for strided memory.
#pragma once

#include <cstdint>

namespace stillframe::runtime {

// Has at least one axis and one element.
struct Strided {
  char* data;
  const int64_t* extents;
  const int64_t* strides;
  int rank;
  int64_t item_size;
};

// Whether writing `output` element by element could change an element of `input` that is still to
// be read. May answer true for arrays that only interleave.
bool Interferes(const Strided& output, const Strided& input);

// NumPy copies between vectors whose strides have one sign without a temporary, choosing only the
// direction. If the strides differ, that can read an element that it has already written. Returns
// whether it would.
bool NumpyCopyReadsItsOwnWrites(const Strided& target, const Strided& source);

// The two have the same extents and item size, and do not overlap.
void Copy(const Strided& target, const Strided& source);

}  // namespace stillframe::runtime
