// Loop predication: replaces the bounds checks and overflow checks that every iteration makes by
// one test of the extreme values.
//
// That takes the checks out of the body, and lets more loops be vectorised. It is a speculation. If
// the test fails, the loop is compiled again with its checks, and so reaches the error, if there is
// one, in program order.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void HoistChecks(Graph& graph);

}  // namespace stillframe::ir
