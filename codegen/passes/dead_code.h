// Dead code elimination, which also removes unused block results and dead cycles of loop
// parameters.
//
// Capture leaves plenty of dead code: it carries every live variable across each join, and builds
// sizes that it may not use.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void RemoveDeadCode(Graph& graph);

// Removes dead code too, except that an unused node for which `must_stay` holds is kept. It gets
// `Node::is_required`, so that later runs keep it as well.
void RemoveDeadCodeUnless(Graph& graph, absl::FunctionRef<bool(const Node&)> must_stay);

}  // namespace stillframe::ir
