// Drops work whose result nothing needs, including values that only go round a loop. Capture makes
// plenty: it carries every live variable across each join and builds sizes that it may not use.
#pragma once

#include "codegen/graph/graph.h"

namespace stillframe::ir {

void RemoveDeadCode(Graph& graph);

}  // namespace stillframe::ir
