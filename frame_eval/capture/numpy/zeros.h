// Between 0.0 and -0.0, NumPy's `fmin`, `fmax` and the reductions `min` and `max` choose by where
// the two lie in its vectors. Compiled code finds out whether it has met such a tie, and leaves it
// to NumPy.
#pragma once

#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/nd.h"

namespace stillframe::capture::numpy {

// For two real operands of the expression.
void ExpectNoOppositeZeros(Expression& expression, const Values& operands);

// `Reduce` by `kMinimum` or `kMaximum`, with NumPy's zeros. `skips_nan` says that NumPy would use
// `fmin` or `fmax`, which have such ties along every axis.
Nd Extremum(Op combine, const Nd& source, ir::AxisSet axes, bool keeps_axes,
            bool skips_nan = false);

}  // namespace stillframe::capture::numpy
