// Describes one product of two matrices, and calls the host's loop to compute it.
//
// The runtime links no BLAS. The host registers a loop for each dtype instead, so that under Python
// a product uses the very BLAS that NumPy has loaded.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/dtype.h"

namespace stillframe::runtime {

// (rows, depth) @ (depth, columns), with strides in bytes.
struct MatrixProduct {
  struct Matrix {
    char* data;
    int64_t row_stride;
    int64_t column_stride;

    char* At(int64_t row, int64_t column) const {
      return data + (row * row_stride) + (column * column_stride);
    }
  };

  DType dtype;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  Matrix left;
  Matrix right;
  Matrix result;
};

// The inner loop of a generalised ufunc with the signature (m,n),(n,p)->(m,p).
using MatmulLoop = void (*)(char** arrays, const intptr_t* extents, const intptr_t* strides,
                            void* data);

void SetMatmulLoop(DType dtype, MatmulLoop loop, void* data);
bool HasMatmulLoop(DType dtype);

// Computes `count` products of this shape. `steps` has the bytes from one left factor, right factor
// and result to the next.
void CallMatmulLoop(const MatrixProduct& product, int64_t count = 1,
                    const std::array<int64_t, 3>& steps = {});

}  // namespace stillframe::runtime
