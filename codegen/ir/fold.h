// Exact simplification of scalar operations as they are built. Its main job is index arithmetic:
// sizes that are equal should become the same value, and checks that cannot fail should vanish.
#pragma once

#include "codegen/ir/builder.h"

namespace stillframe::ir {

// Each returns null if it knows nothing simpler.
Value* Simplify(Builder& builder, Op op, const Values& operands);
Value* FoldCast(Builder& builder, Value* scalar, DType dtype);

// Bounds on the result. They meet when the result is a constant.
Interval RangeOf(Op op, const Values& operands, DType dtype);

}  // namespace stillframe::ir
