// Guesses what a library call returns, by making it on small stand-ins for its arguments.
#pragma once

#include "frame_eval/trace/tracer.h"

namespace stillframe::capture {

// A model of the result, or null. `keywords` names the last of the operands, or is null.
const trace::Term* SampleResult(trace::Tracer& tracer, PyObject* function,
                                const trace::Terms& operands, PyObject* keywords);

}  // namespace stillframe::capture
