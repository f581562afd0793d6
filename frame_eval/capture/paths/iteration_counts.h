// Forecasts how often a loop goes round, from the arguments of the call that is being captured.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

// So many trips make a region hot.
inline constexpr double kHotIterations = 100;

// For a frame at the head of a loop.
double LikelyIterations(core::Context& context, const core::Frame& frame);

}  // namespace stillframe::capture
