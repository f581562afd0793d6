// Captures a region: interprets a function's instructions over types, from any position, and builds
// the graph of everything that can follow.
#pragma once

#include "frame_eval/trace/tracer.h"

namespace stillframe::capture {

// For `generalizes`, see `trace::Lessons`.
trace::Capture CaptureRegion(trace::CodeProfile& profile, int position, const FrameView& frame,
                             bool generalizes, trace::ProfileFinder find_profile);

}  // namespace stillframe::capture
