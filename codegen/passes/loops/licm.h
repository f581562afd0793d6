// Loop-invariant code motion for expensive work on arrays.
//
// What each iteration of a counted loop would compute alike is computed once before the loop, with
// the checks that it depends on. Work that the program would never have done must not warn or fail.
// So the pass guesses that the loop runs at least once. It also guesses that the work gives no
// warning, since an exception could end the first iteration before that work is reached.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void HoistLoopInvariants(Graph& graph);

}  // namespace stillframe::ir
