// Replaces the checks of indices and of overflow that every trip of a loop makes by one test of
// the extreme values. That is a speculation: if it fails, the loop is compiled again as it was, and
// comes to the error, if there is one, in program order.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void HoistChecks(Graph& graph);

}  // namespace stillframe::ir
