// Tells which nodes are expensive enough that computing them only once is worth a stored array.
//
// Common subexpression elimination and loop-invariant code motion both leave cheap work alone,
// because a kernel that computes it again is faster than one that loads it from memory.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

bool IsExpensive(const Node& node);

// Whether the result follows from the operands and the contents of their arrays, with no effect.
bool ComputesFromOperands(const Node& node);

}  // namespace stillframe::ir
