// Forecasts how often a loop goes round, from the arguments of the call that is being captured.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

// So many trips make a region hot.
inline constexpr double kHotTrips = 100;

// For a frame at the head of a loop.
double LikelyTrips(trace::Tracer& tracer, const trace::Frame& frame);

}  // namespace stillframe::capture
