// Runs the frame of a decorated or accelerated function, once the frame hook has intercepted it.
//
// Both ways in, decoration.h and accelerate.h, meet here. `RunFrame` finds the variant for the
// start of the function, and has an `Activation` run the frame. activation.h explains how a frame
// moves between compiled code and our interpreter.
#pragma once

#include "frame_eval/cpython/frame.h"
#include "frame_eval/dispatch/call_record.h"

namespace stillframe {

// How a call went, for the statistics.
enum class Outcome : uint8_t {
  kPlain,  // No compiled code ran, or it had nothing to compute.
  kCompiled,
  kDeoptimized,
};

// What tiering has to do with a call. Each part may be null.
struct CallTiering {
  TimedCall* timed = nullptr;
  Watch* watch = nullptr;         // For an accelerated function.
  Site* site = nullptr;           // For a sampled function, if its start is on trial.
  TimedRun* recursion = nullptr;  // It takes the place of `timed` if that site is recursive.
};

// Returns the function's result, or null with an error set. With `options.whole_graph`, a function
// with a graph break raises `CaptureError` before it runs.
PyObject* RunFrame(cpython::Frame frame, const Options& options, Stats& stats, Outcome& outcome,
                   const CallTiering& tiering);

// Does what is due after a call, or after a stay in a frame that CPython has begun.
void FinishCall(const CallRecord& call);

PyRef AsDict(const Stats& stats);

}  // namespace stillframe
