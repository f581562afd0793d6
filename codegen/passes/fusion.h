// Decides which elementwise results are never stored. Each kernel that needs one computes it in
// registers instead, so a whole expression makes one pass over memory.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void Fuse(Graph& graph);

}  // namespace stillframe::ir
