// Runs a call of a decorated function, unless that has been found not to pay.
#pragma once

#include "frame_eval/cpython/frame.h"
#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/support/options.h"
#include "frame_eval/tiering/watch.h"

namespace stillframe {

enum class Outcome : uint8_t {
  kPlain,  // The compiler had no part in it, or nothing to compute.
  kCompiled,
  kDeoptimized,
  kRetired,  // And the next calls are likely to be so too.
};

// For tests: whether code that gains nothing is left to the interpreter.
void SetRetiring(bool on);

// With `whole_graph`, what cannot be captured raises `CaptureError` before anything runs. `watch`
// is the frame's, unless it was decorated.
PyObject* RunFrame(cpython::Frame frame, const Options& options, Stats& stats, Outcome& outcome,
                   Watch* watch = nullptr);

PyRef AsDict(const Stats& stats);

}  // namespace stillframe
