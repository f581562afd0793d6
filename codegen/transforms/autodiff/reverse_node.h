// Passes the derivatives of one operation's result on to its operands.
#pragma once

#include "codegen/transforms/autodiff/adjoints.h"

namespace stillframe::ir {

// Of any node but control flow.
void ReverseNode(Sweep& sweep, Adjoints& adjoints, const Node& node);

}  // namespace stillframe::ir
