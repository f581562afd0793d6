// Plans automatic vectorisation and parallelisation for the loops that users write.
//
// Among the loops of a nest whose iterations are independent, it marks the outermost one for
// threads, and the one that gains most for vectors. A mark is a `kParallelFor` or a `kVectorize`
// just before its loop, and the back end does the transformation. The reasons for refusing a loop
// go to `Graph::loop_verdicts`, to be shown to the user.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void PlanLoops(Graph& graph);

}  // namespace stillframe::ir
