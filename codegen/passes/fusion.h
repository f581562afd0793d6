// Decides which elementwise results are never stored. Each kernel that needs one computes it in
// registers instead, so a whole expression makes one pass over memory.
#pragma once

#include "codegen/graph/graph.h"

namespace stillframe::ir {

// A product of two vectors is left to BLAS unless the making of one would fuse into it. This
// decides that before other passes change what is stored, so that they change no bits.
void SettleDots(Graph& graph);

void Fuse(Graph& graph);

}  // namespace stillframe::ir
