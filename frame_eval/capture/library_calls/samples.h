// Guesses what a library call returns, by making it on small stand-ins for its arguments.
#pragma once

#include "frame_eval/capture/core/context.h"
#include "frame_eval/capture/core/functions.h"

namespace stillframe::capture {

// A model of the result, or null. `keywords` names the last of the operands, or is null.
const trace::Term* SampleResult(trace::Tracer& tracer, PyObject* function,
                                const trace::Terms& operands, PyObject* keywords);

// What `samples.locate_warning` needs in order to repeat the call on stand-ins. Null if the call
// has no floats, or if that would keep one of the program's objects alive.
PyRef OutlineCall(trace::Tracer& tracer, PyObject* function, const trace::Call& call);

}  // namespace stillframe::capture
