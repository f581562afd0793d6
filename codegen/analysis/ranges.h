// Interval arithmetic for the elements of integer arrays.
//
// The NPU's vectors hold more lanes of a narrower type, so its passes and its back end use these
// bounds to compute and store in the narrowest type that is exact.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// The smallest interval that contains both.
Interval Hull(const Interval& first, const Interval& second);

// The narrowest integer dtype that holds the range. It is unsigned unless the range needs a sign.
DType NarrowestHolding(const Interval& range);

// The range of an elementwise operation that takes integers or booleans and gives an integer. If
// the operation may wrap around, that is the whole range of `dtype`.
Interval RangeOfIntegers(Op op, absl::Span<const Interval> operands, DType dtype);

}  // namespace stillframe::ir
