// Inserts the reference counting of buffers into a lowered graph. Each buffer is released right
// after its last use, so that the next allocation reuses its memory while it is still in the cache.
//
// An allocation, a loop parameter and a block result each own one reference. Exits release nothing,
// because the call's `runtime::BufferSet` frees what is left.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void PlanBuffers(Graph& graph);

}  // namespace stillframe::ir
