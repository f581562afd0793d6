// Code sinking for the checks that only guard the sign of a zero.
//
// Waiting for such a check's answer would end the batch of kernels before it, which could otherwise
// be tiled together with the kernels after it. So the check moves down as far as it can, together
// with the kernels that compute its condition.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// Moves the checks that have `CheckAttributes::can_wait`.
void SinkChecks(Graph& graph);

}  // namespace stillframe::ir
