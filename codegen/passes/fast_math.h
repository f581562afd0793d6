// Applies the floating-point rewrites that `fastmath=True` permits.
//
// It contracts a multiplication and an addition of arrays, multiplies by the reciprocal of a reused
// divisor, inlines scalar maths calls, and drops the tests of scalar results for errors. These can
// change results and warnings, so only nodes from `fastmath` code are rewritten. docs/usage.md says
// what the option gives up.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ApplyFastMath(Graph& graph);

}  // namespace stillframe::ir
