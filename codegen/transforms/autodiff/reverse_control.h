// Runs the forward sweep's control flow backwards.
//
// Its jumps are numbered in the order of the program, so those inside any node are a range. Each
// leaves its number on the tape, if its label has others. The twin of a region is given the number
// of the jump that left it, which says where in it to begin.
#pragma once

#include "codegen/transforms/autodiff/adjoints.h"

namespace stillframe::ir {

// For the nodes of the span's own region, whose derivatives `adjoints` gathers.
void ReverseSpan(Sweep& sweep, Adjoints& adjoints, const std::vector<Node*>& nodes);

}  // namespace stillframe::ir
