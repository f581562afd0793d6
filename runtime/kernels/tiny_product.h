// Products so small that calling BLAS would take most of their time. Each element is summed from
// its first term to its last.
#pragma once

#include <cstdint>

#include "runtime/kernels/matrix_product.h"

namespace stillframe::runtime {

bool IsTiny(DType dtype, int64_t rows, int64_t depth, int64_t columns);

// Returns false if its result is not finite: only BLAS can say then what NumPy would have made of
// it.
using TinyMultiplier = bool (*)(const MatrixProduct& product);

// These return null if there is none for products of that shape. The second has BLAS's bits. It
// takes longer to find, and so is for a batch.
TinyMultiplier FindTinyMultiplier(const MatrixProduct& product);
TinyMultiplier FindExactTinyMultiplier(const MatrixProduct& product);

}  // namespace stillframe::runtime
