// Replaces each scalar that loops and blocks only hand on by what it started as. Otherwise it would
// seem to be carried from trip to trip.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ReplaceConstantParameters(Graph& graph);

}  // namespace stillframe::ir
