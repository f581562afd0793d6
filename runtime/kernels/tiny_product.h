// Multiplies matrices so small that the overhead of calling BLAS would take most of the time. Each
// element is summed from its first term to its last.
#pragma once

#include <cstdint>

#include "runtime/kernels/matrix_product.h"

namespace stillframe::runtime {

bool IsTiny(DType dtype, int64_t rows, int64_t depth, int64_t columns);

// Returns false if the result is not finite. The caller must then repeat the product with BLAS, to
// get NumPy's values and errors.
using TinyMultiplier = bool (*)(const MatrixProduct& product);

// These return null if there is no multiplier for products of that shape. The second returns only
// one that gives BLAS's bits. That takes a trial of BLAS, which pays only for a batch of products.
TinyMultiplier FindTinyMultiplier(const MatrixProduct& product);
TinyMultiplier FindExactTinyMultiplier(const MatrixProduct& product);

}  // namespace stillframe::runtime
