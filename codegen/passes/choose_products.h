// Decides which sums and products have NumPy's bits.
//
// Capture spells a product of two real vectors as a sum of products, which gradients and packages
// can work with. One that has to be exact becomes a call of BLAS here. Under `fastmath`, any order
// will do, also for what a package has asked.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ChooseProducts(Graph& graph);

}  // namespace stillframe::ir
