// Guesses what a library call returns, by making it on small stand-ins for its arguments.
#pragma once

#include "frame_eval/capture/core/context.h"
#include "frame_eval/capture/core/functions.h"

namespace stillframe::capture {

// A model of the result, or null. `keywords` names the last of the operands, or is null.
const core::AbstractValue* SampleResult(core::Context& context, PyObject* function,
                                        const core::AbstractValues& operands, PyObject* keywords);

// What `samples.locate_warning` needs in order to repeat the call on stand-ins. Null if the call
// has no floats, or if that would keep one of the program's objects alive.
PyRef OutlineCall(core::Context& context, PyObject* function, const core::Call& call);

}  // namespace stillframe::capture
