// Decides which maths functions use the host's own loops, and so have NumPy's bits, and which use
// our faster forms, which are within 4 ULP.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// Gives our own forms to the maths functions among these nodes and inside them.
void ApproximateMath(const std::vector<Node*>& nodes);

void ChooseMath(Graph& graph);

}  // namespace stillframe::ir
