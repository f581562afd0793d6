// Drops work whose result nothing needs, including values that only go round a loop. Capture makes
// plenty: it carries every live variable across each join and builds sizes that it may not use.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void RemoveDeadCode(Graph& graph);

// Likewise, but an unused node that `must_stay` is marked as required, and so stays from now on.
void RemoveDeadCodeUnless(Graph& graph, absl::FunctionRef<bool(const Node&)> must_stay);

}  // namespace stillframe::ir
