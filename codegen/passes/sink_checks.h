// Puts off a check that only guards the sign of a zero, with the kernels that compute its
// condition. Waiting for its answer would end the batch of kernels before it, which could otherwise
// be tiled together with those after it.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// It moves the checks that have `CheckAttributes::can_wait`.
void SinkChecks(Graph& graph);

}  // namespace stillframe::ir
