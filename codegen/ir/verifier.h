// Checks a graph's invariants, so that a fault in capture or in a pass becomes a message instead of
// wrong machine code.
#pragma once

#include "absl/status/status.h"
#include "codegen/ir/graph.h"

namespace stillframe::ir {

absl::Status Verify(const Graph& graph);

}  // namespace stillframe::ir
