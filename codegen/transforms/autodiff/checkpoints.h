// Keeps a long loop's tape within the budget. Whenever its trips have filled a share of that, their
// records are dropped, and the loop's state is saved. The backward sweep runs each such stretch
// again from the state before it, so the loop runs twice at most.
#pragma once

#include "codegen/transforms/autodiff/adjoints.h"

namespace stillframe::ir {

bool SuitsCheckpoints(const Sweep& sweep, const Node& loop, int depth);

// The loop has all its pushes, and the writer is at the end of a backward trip. `popped` is the
// number of the jump that began the forward one, unless it tells of a checkpoint. Returns the jump.
Value* AddCheckpoints(Sweep& sweep, Node& loop, Value* popped);

}  // namespace stillframe::ir
