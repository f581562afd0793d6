// Finds the loops whose trips are independent, and marks in each nest the outermost for threads and
// the one that gains most for vectors. A mark stands just before its loop.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void PlanLoops(Graph& graph);

}  // namespace stillframe::ir
