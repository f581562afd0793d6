// The rewrites that `fastmath=True` permits; docs/usage.md says what each gives up.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ApplyFastMath(Graph& graph);

}  // namespace stillframe::ir
