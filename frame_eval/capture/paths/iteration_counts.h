// Forecasts how many iterations a loop will run, from the arguments of the call being captured.
//
// The forecast only decides whether the region counts as hot, so it adds no guards.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

// The frame must be at the head of a loop. A `while` loop is always taken to be hot.
double LikelyIterations(core::Context& context, const core::Frame& frame);

}  // namespace stillframe::capture
