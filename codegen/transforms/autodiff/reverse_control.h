// Builds the control flow of the backward sweep, which retraces the forward sweep's path.
//
// The forward jumps are numbered in program order, so the jumps inside any node form a range. If a
// label can be reached in several ways, each jump to it pushes its number on the tape. The reversed
// form of a region is given the number of the jump that left the region, which says where to begin.
#pragma once

#include "codegen/transforms/autodiff/adjoints.h"

namespace stillframe::ir {

// Reverses the nodes of the span's own region, and accumulates their adjoints in `adjoints`.
void ReverseSpan(Sweep& sweep, Adjoints& adjoints, const std::vector<Node*>& nodes);

}  // namespace stillframe::ir
