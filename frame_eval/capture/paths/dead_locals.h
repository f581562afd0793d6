// Locals that their function never reads again, where paths meet.
//
// Most are forgotten. One stays if unknown code may read the frame later, or if it holds a real
// object, which has to live as long as it would in Python. It then becomes an `Either` of whatever
// the paths hold, so that it keeps no paths apart and peels no loop.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

// For the states of one frame that are about to be joined.
void ReconcileDeadLocals(core::Context& context, core::States& states);

// For a state at the head of a loop, whose trips may assign to them.
void ReconcileDeadLocalsOfLoop(core::Context& context, core::State& state);

// Whether one of them has a type at the end of a trip that it did not have at the loop's head.
bool HasNewDeadCase(const core::Frame& head, const core::Frame& next);

}  // namespace stillframe::capture
