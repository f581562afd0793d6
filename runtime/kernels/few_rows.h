// A product of a few rows with a large matrix, as in a layer of a network with a small batch.
//
// Its time is that of reading the large matrix once. BLAS first copies it into panels, which pays
// only when many rows use them.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/dtype.h"

namespace stillframe::runtime {

// (rows, depth) @ (depth, columns), with strides in bytes.
struct MatrixProduct {
  struct Matrix {
    char* data;
    int64_t row_stride;
    int64_t column_stride;
  };

  int64_t rows;
  int64_t depth;
  int64_t columns;
  Matrix left;
  Matrix right;
  Matrix result;
};

// Returns the arithmetic errors, or nothing if the product is not of that kind.
std::optional<uint32_t> MultiplyFewRows(DType dtype, const MatrixProduct& product,
                                        int most_threads);

}  // namespace stillframe::runtime
