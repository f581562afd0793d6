// Decides which sums and products must give NumPy's bits.
//
// Capture expresses a dot product of two real vectors as a sum of products, which gradients and
// packages can work with. If it has to be exact, this pass turns it into a call of BLAS. Under
// `fastmath` and on the NPU any order of summation will do, even if a package has asked for one.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ChooseProducts(Graph& graph);

}  // namespace stillframe::ir
