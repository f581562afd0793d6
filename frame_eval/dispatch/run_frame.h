// Runs the frame of a decorated or watched function, once the frame hook has intercepted it.
//
// Both ways in, decoration.h and accelerate.h, meet here. `RunFrame` finds the variant for the
// start of the function, and has an `Activation` run the frame. Afterwards it books the time that
// the call saved or lost, so that a variant which keeps losing is left to CPython for a while.
//
// activation.h explains how a frame moves between compiled code and our interpreter.
#pragma once

#include "frame_eval/cpython/frame.h"
#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/support/options.h"
#include "frame_eval/tiering/watch.h"

namespace stillframe {

// How a call went, for the statistics.
enum class Outcome : uint8_t {
  kPlain,  // No compiled code ran, or it had nothing to compute.
  kCompiled,
  kDeoptimized,
  kRetired,  // CPython ran it because compiled code does not pay, and is likely to run the next.
};

// For tests. Sets whether code that gains nothing from compilation is left to CPython.
void SetRetiring(bool on);

// Returns the function's result, or null with an error set. With `options.whole_graph`, a function
// with a graph break raises `CaptureError` before it runs. `watch` is null for a decorated
// function.
PyObject* RunFrame(cpython::Frame frame, const Options& options, Stats& stats, Outcome& outcome,
                   Watch* watch = nullptr);

PyRef AsDict(const Stats& stats);

}  // namespace stillframe
