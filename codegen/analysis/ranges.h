// The bounds of the elements of arrays of integers.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

Interval Hull(const Interval& first, const Interval& second);

// Unsigned if it can be.
DType NarrowestHolding(const Interval& range);

// Of an elementwise op on integers or booleans, whose result is an integer. If it may wrap, that is
// the whole range of `dtype`.
Interval RangeOfIntegers(Op op, absl::Span<const Interval> operands, DType dtype);

}  // namespace stillframe::ir
