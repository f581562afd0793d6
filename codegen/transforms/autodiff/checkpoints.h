// Gradient checkpointing: keeps the tape of a long loop within its budget.
//
// Whenever the iterations have filled a set part of the budget, their records are dropped and the
// loop's state is saved instead. The backward sweep recomputes each such stretch from the
// checkpoint before it, so the loop runs at most twice.
#pragma once

#include "codegen/transforms/autodiff/adjoints.h"

namespace stillframe::ir {

// Whether the loop may be long and can safely be run again. `depth` is 1 for an outermost loop.
bool SuitsCheckpoints(const Sweep& sweep, const Node& loop, int depth);

// The forward loop must have all its pushes already, and the writer must be at the end of a
// backward iteration. `popped` comes from the tape, and is either the number of the jump that began
// the forward iteration or the marker of a checkpoint. Returns that jump's number in both cases.
Value* AddCheckpoints(Sweep& sweep, Node& loop, Value* popped);

}  // namespace stillframe::ir
