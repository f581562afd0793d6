// Products so small that calling BLAS would take most of their time. Each element is summed from
// its first term to its last.
#pragma once

#include "runtime/kernels/few_rows.h"

namespace stillframe::runtime {

bool IsTiny(DType dtype, int64_t rows, int64_t depth, int64_t columns);

// Returns false if the product is not of that kind, or if its result is not finite: only BLAS can
// say then what NumPy would have made of it.
bool MultiplyTiny(DType dtype, const MatrixProduct& product);

}  // namespace stillframe::runtime
