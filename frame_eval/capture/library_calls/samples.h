// Predicts what a library call returns, by making the call on small stand-ins for its arguments.
//
// Capture needs the result's dtype and rank in order to go on. Asking NumPy saves having a typing
// rule for each function, and compiled code checks the prediction. _jit/samples.py makes the call.
#pragma once

#include "frame_eval/capture/core/context.h"
#include "frame_eval/capture/core/functions.h"

namespace stillframe::capture {

// Returns a prediction of the result, or null. `keywords` is a tuple of names for the last
// operands, or is null.
const core::AbstractValue* SampleResult(core::Context& context, PyObject* function,
                                        const core::AbstractValues& operands, PyObject* keywords);

// Describes a call so that `samples.locate_warning` can repeat it on stand-ins. Returns null if the
// call has no floats, or if the description would keep one of the program's objects alive.
PyRef OutlineCall(core::Context& context, PyObject* function, const core::Call& call);

}  // namespace stillframe::capture
