// `abs(x) ** 2` and `norm(x) ** 2` are smooth at zero, but `abs` and `sqrt` are not, so the chain
// rule alone would give them a second derivative of 0 there.
#pragma once

#include "codegen/transforms/autodiff/gradient.h"

namespace stillframe::ir {

// Makes each such square in the span take its value, where that is zero, from an expression with no
// root in it. No value changes, but the derivatives at those points are then that expression's.
void SmoothSquaresOfLengths(Builder& builder, const GradientRequest& request);

}  // namespace stillframe::ir
