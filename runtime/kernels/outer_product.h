// Multiplies a column by a row. NumPy's loop does that without BLAS, and one element at a time.
#pragma once

#include "runtime/kernels/matrix_product.h"

namespace stillframe::runtime {

// Returns false, and writes nothing, unless the product has a depth of 1 and is one for which every
// routine gives the same bits and no arithmetic error.
bool TryOuterProduct(const MatrixProduct& product);

}  // namespace stillframe::runtime
