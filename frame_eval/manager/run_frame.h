// Runs a call from its first instruction to its result: in compiled regions for as long as it can,
// and then in the interpreter.
#pragma once

#include "frame_eval/cpython/frame.h"
#include "frame_eval/manager/static_function_manager.h"

namespace stillframe {

enum class Outcome : uint8_t {
  kPlain,  // The compiler had no part in it, or nothing to compute.
  kCompiled,
  kHandedBack,
};

// With `whole_graph`, what cannot be captured raises `CaptureError` before anything runs.
PyObject* RunFrame(cpython::Frame frame, bool whole_graph, Stats& stats, Outcome& outcome);

}  // namespace stillframe
