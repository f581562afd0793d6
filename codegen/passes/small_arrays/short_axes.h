// Unrolls a reduction along a short axis of constant length, such as the 3 of `(n, 3)`, into a
// chain of maps.
//
// Such an axis cannot fill a vector. The maps run in vectors across the other axes instead, and
// fuse with their users. They combine the terms in the same order, so the bits do not change.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ExpandShortReductions(Graph& graph);

}  // namespace stillframe::ir
