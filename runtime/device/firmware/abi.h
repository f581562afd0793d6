// Defines the data that generated kernels pass to the firmware's library.
//
// Both the code generator on the host and the cross-compiled firmware include this header, so that
// they agree on the layouts.
#pragma once

#include <cstdint>

#include "runtime/device/protocol.h"

namespace stillframe::firmware {

using runtime::protocol::kVectorBytes;

// A kernel returns this bit, alongside its arithmetic errors, if it could not run and has written
// nothing.
inline constexpr uint32_t kKernelFailed = 0x1000;

// The state of a sum of floats in NumPy's pairwise order. `sf.sum_begin` and `sf.sum_next` return
// how many terms the kernel is to put in `terms` next. When they return 0, `terms[0]` is the total.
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

// Describes a matrix product of bytes, which multiplies rows by columns and sums along the "depth".
// The rows and the depth may each be several loops, so a convolution is such a product too. In
// memory, this struct is followed by `row_loops` of `RowLoop`, and then `depth_loops` of
// `DepthLoop`.
struct ProductShape {
  // A tile has at most this many columns. The sums of each row fill four consecutive vectors.
  static constexpr int kMostColumns = kVectorBytes;
  // Up to this depth, no sum needs more than 32 bits.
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
  int32_t may_wrap;  // The sum's dtype has at most 32 bits, so `kMostExactDepth` does not apply.
};

}  // namespace stillframe::firmware
