// Puts off a check that only guards the sign of a zero, with the kernels that compute its
// condition. Waiting for its answer would end the batch of kernels before it, which could otherwise
// be tiled together with those after it.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// The attribute of such a check. Whatever follows it may be computed before it has passed.
inline constexpr int64_t kCheckCanWait = 1;

void SinkChecks(Graph& graph);

}  // namespace stillframe::ir
