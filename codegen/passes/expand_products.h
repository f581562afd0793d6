// Rewrites a product of a matrix and a vector as a multiplication and a sum, where that saves a
// pass over the matrix.
//
// Unlike a call of BLAS, the resulting kernel can fuse with the matrix's producer, or be tiled in a
// batch with its other users. It does not give BLAS's bits, so it serves only `fastmath` and
// gradients. For the NPU, the pass instead expands every matrix product of integers.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ExpandProducts(Graph& graph);

}  // namespace stillframe::ir
