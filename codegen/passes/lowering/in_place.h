// Buffer reuse: lets a kernel write its result over a temporary that it is the last to read.
//
// That saves a buffer, and is safe if the kernel reads each element at the very position where it
// writes one. The pass learns which buffers die from their releases, so it must run after buffer
// planning.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ComputeInPlace(Graph& lowered);

}  // namespace stillframe::ir
