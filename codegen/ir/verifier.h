// Checks a graph's invariants: dominance, terminators, arities and the types of operands.
//
// It runs after capture and after each pass, so that a fault in one of them becomes a message
// instead of wrong machine code.
#pragma once

#include "absl/status/status.h"
#include "codegen/ir/graph.h"

namespace stillframe::ir {

absl::Status Verify(const Graph& graph);

}  // namespace stillframe::ir
