// Gives the square of a length the right derivatives at zero.
//
// `abs(x) ** 2` and `norm(x) ** 2` are smooth at zero, but `abs` and `sqrt` are not, so the chain
// rule alone would give them a second derivative of 0 there.
#pragma once

#include "codegen/transforms/autodiff/gradient.h"

namespace stillframe::ir {

// Wherever such a square in the span is zero, this selects an equal expression with no root in it.
// No value changes, but the derivatives at those points then come from that expression.
void SmoothSquaresOfLengths(Builder& builder, const GradientRequest& request);

}  // namespace stillframe::ir
