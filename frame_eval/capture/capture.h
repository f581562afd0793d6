// Captures a region: interprets a function's instructions over types, from any position, and builds
// the graph of everything that can follow.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

core::CapturedRegion CaptureRegion(CodeProfile& profile, int position, const FrameView& frame,
                                   const core::CaptureRequest& request,
                                   core::ProfileFinder find_profile);

// Whether capture does the work of this function itself.
bool IsKnown(PyObject* function);

}  // namespace stillframe::capture
