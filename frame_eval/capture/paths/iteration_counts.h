// Forecasts how often a loop goes round, from the arguments of the call that is being captured.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

// For a frame at the head of a loop.
double LikelyIterations(core::Context& context, const core::Frame& frame);

}  // namespace stillframe::capture
