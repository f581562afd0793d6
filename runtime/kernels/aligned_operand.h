// Tests operands for alignment, and copies those that lack it.
//
// NumPy's inner loops, and the BLAS and LAPACK behind them, assume what a ufunc guarantees: that
// the data is aligned and that strides are whole items. We call those loops directly, so we must
// guarantee it ourselves. A field of a packed record array, for example, needs a copy.
#pragma once

#include <climits>
#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "runtime/memory/allocator.h"

namespace stillframe::runtime {

inline bool IsAlignedOperand(const char* data, absl::Span<const int64_t> strides,
                             int64_t item_size) {
  // A complex128 needs only the alignment of its parts.
  int64_t bits = reinterpret_cast<intptr_t>(data) & 7;
  for (const int64_t stride : strides) bits |= stride;
  return (bits & (item_size - 1)) == 0;
}

// Owns an aligned copy of an operand, in C order. Any of the first `broadcast_axes` axes that has a
// stride of 0 stays broadcast in the copy.
class AlignedCopy {
 public:
  // Points `data` and `strides` at the copy. Returns false if there is not enough memory.
  bool Replace(char*& data, const int64_t*& strides, absl::Span<const int64_t> extents,
               int64_t item_size, int broadcast_axes = INT_MAX);

 private:
  struct Deleter {
    void operator()(char* data) const { FreeData(data); }
  };

  std::unique_ptr<char, Deleter> data_;
  absl::InlinedVector<int64_t, 4> strides_;
};

}  // namespace stillframe::runtime
