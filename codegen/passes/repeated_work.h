// Does dear work on arrays once, where the source does it again on the same elements. A warning
// then comes once too.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// A result stands in for a later one, if nothing can tell the two apart.
void EliminateCommonSubexpressions(Graph& graph);

// What each trip of a counted loop would compute alike is computed before it, with the checks that
// it rests on. It speculates that there is a trip.
void HoistLoopInvariants(Graph& graph);

}  // namespace stillframe::ir
