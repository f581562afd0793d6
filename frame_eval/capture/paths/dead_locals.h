// Keeps dead locals from preventing a join.
//
// A local is dead if its function never reads it again. Most are forgotten where paths meet. One
// stays if unknown code may read the frame later, or if it holds a real object, which has to live
// as long as it would in Python. It then becomes a tagged union of whatever the paths hold, so that
// it neither keeps paths apart nor causes a loop to be peeled.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

// Forgets or tags the dead locals that differ between states which are about to be joined.
void ReconcileDeadLocals(core::Context& context, core::States& states);

// Forgets or tags the locals that are dead at the head of a loop and are assigned in its body.
void ReconcileDeadLocalsOfLoop(core::Context& context, core::State& state);

// Whether a dead local has a type at the end of an iteration that it did not have at the head.
bool HasNewDeadCase(const core::Frame& head, const core::Frame& next);

}  // namespace stillframe::capture
