// Operator fusion: decides which elementwise results are never stored.
//
// Each kernel that needs such a result computes it in registers instead, so a whole expression
// makes one pass over memory. A result is fused if kernels are its only users, no write or loop
// lies in between, and it is either needed once or cheap to compute again. The pass only sets
// `Node::fused`, and lowering builds the kernels.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void Fuse(Graph& graph);

}  // namespace stillframe::ir
