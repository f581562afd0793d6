// Spells out a reduction along a short axis of constant length, such as the 3 of `(n, 3)`, as a
// chain of maps. It then runs in vectors across the other axes, and fuses with its users.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ExpandShortReductions(Graph& graph);

}  // namespace stillframe::ir
