// Applies the reverse-mode rule (the vector-Jacobian product) of one operation.
//
// It passes the adjoint of the node's result on to its operands. reverse_control.h calls it for
// each node in reverse order.
#pragma once

#include "codegen/transforms/autodiff/adjoints.h"

namespace stillframe::ir {

// The node must not be control flow. Nothing is emitted unless it is active.
void ReverseNode(Sweep& sweep, Adjoints& adjoints, const Node& node);

}  // namespace stillframe::ir
