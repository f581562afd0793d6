// Redundant phi elimination: replaces a scalar loop parameter or block result that can only ever
// have one value by that value.
//
// Capture passes variables through loops and blocks even if they do not change. The loop passes
// would otherwise take such a variable for a dependence between iterations.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ReplaceConstantParameters(Graph& graph);

}  // namespace stillframe::ir
