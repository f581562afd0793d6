// Makes minima and maxima give a zero the same sign as NumPy does.
//
// When 0.0 ties with -0.0, the result of NumPy's `fmin`, `fmax`, `min` and `max` depends on which
// SIMD lanes the two fall in. Compiled code does not imitate that. It detects such a tie, and
// leaves the call to NumPy.
#pragma once

#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/nd.h"

namespace stillframe::capture::numpy {

// Expects that two real operands of the expression never pair 0.0 with -0.0.
void ExpectNoOppositeZeros(Expression& expression, const Values& operands);

// Like `Reduce` with `kMinimum` or `kMaximum`, but leaves a tie of zeros to NumPy. `skips_nan` says
// that NumPy would use `fmin` or `fmax`, for which ties matter along every axis and not only the
// innermost.
Nd Extremum(Op combine, const Nd& source, ir::AxisSet axes, bool keeps_axes,
            bool skips_nan = false);

}  // namespace stillframe::capture::numpy
