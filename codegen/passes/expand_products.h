// Spells out a product of a matrix and a vector as a sum of products, where that saves a pass over
// the matrix: it then fuses with what makes the matrix, or shares a batch with its other users.
// That gives up BLAS's bits, so it is for `fastmath` and gradients. For the NPU, it is every
// product of integers that is spelled out.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ExpandProducts(Graph& graph);

}  // namespace stillframe::ir
