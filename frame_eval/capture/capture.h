// The entry point of capture, which turns bytecode into a graph.
//
// Capture is an abstract interpreter. It starts at any instruction of a live frame, follows every
// path from there, and inlines the Python functions that are called. It specialises on the types in
// that frame, and records a guard for each assumption. A path that reaches something which cannot
// be compiled ends in an exit, so capture always gives a region, however small.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

// Captures the region that starts at `position`. `find_profile` gives the profiles of callees.
core::CapturedRegion CaptureRegion(CodeProfile& profile, int position, const FrameView& frame,
                                   const core::CaptureRequest& request,
                                   core::ProfileFinder find_profile);

// The element of `CallContext::iterations` in which a region counts the iterations of the loop with
// this main head, if it starts inside that loop.
int CounterOf(const cpython::Bytecode& bytecode, int head);

// Whether the function is in the `FunctionTable`, so that capture never needs its bytecode.
bool IsKnown(PyObject* function);

}  // namespace stillframe::capture
