// What generated kernels and the firmware's library agree on, beside the names of its functions.
#pragma once

#include <cstdint>

#include "runtime/device/protocol.h"

namespace stillframe::firmware {

using runtime::protocol::kVectorBytes;

// Beside a kernel's arithmetic errors: it could not run, and has written nothing.
inline constexpr uint32_t kKernelFailed = 0x1000;

// A sum of floats, grouped as NumPy groups it. `sf.sum_begin` and `sf.sum_next` return how many
// terms they want next; after the last, the total is the first of `terms`.
template <typename Real>
struct PairwiseSum {
  static constexpr int kMostTerms = 128;

  struct Split {
    Real left;
    int32_t terms_on_right;  // 0 once `left` is known.
  };

  Real terms[kMostTerms];
  Split splits[32];
  int32_t depth;
  int32_t count;
};

// A product of bytes sums `rows` times `columns` along its depth. The rows and the depth may each
// be several loops, so a convolution is one too. A `RowLoop` follows for each of the first, and
// then a `DepthLoop` for each of the second.
struct ProductShape {
  // Their sums fill four vectors, which lie together for each row.
  static constexpr int kMostColumns = kVectorBytes;
  // So that no sum needs more than 32 bits.
  static constexpr int kMostExactDepth = 1 << 15;

  struct RowLoop {
    int32_t extent;
    int32_t stride;
  };
  struct DepthLoop {
    int32_t extent;
    int32_t row_stride;
    int32_t column_stride;
  };

  int32_t row_loops;  // At least one.
  int32_t depth_loops;
  int32_t column_stride;
  int32_t rows_are_signed;
  int32_t columns_are_signed;
  int32_t may_wrap;
};

}  // namespace stillframe::firmware
