// Loop-invariant code motion for expensive work on arrays.
//
// What each iteration of a counted loop would compute alike is computed once before the loop, with
// the checks that it depends on. A warning then comes once too. The pass guesses that the loop runs
// at least once, because work that the program would never have done must not warn or fail.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void HoistLoopInvariants(Graph& graph);

}  // namespace stillframe::ir
