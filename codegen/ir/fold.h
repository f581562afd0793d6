// Constant folding, algebraic simplification and range analysis for scalar operations.
//
// The builder applies them to each operation as it is built, and all are exact. Their main job is
// index arithmetic: sizes that are equal should become the same value, and checks that cannot fail
// should vanish.
#pragma once

#include "codegen/ir/builder.h"

namespace stillframe::ir {

// These return null if they find nothing simpler.
Value* Simplify(Builder& builder, Op op, const Values& operands);
Value* FoldCast(Builder& builder, Value* scalar, DType dtype);

// Bounds the result from the operands' ranges. If the bounds are equal, the result is a constant.
Interval RangeOf(Op op, const Values& operands, DType dtype);

}  // namespace stillframe::ir
