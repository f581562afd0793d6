// Integer narrowing for the NPU: passes each intermediate array in the narrowest type that holds
// its range.
//
// The pass inserts a narrowing and a widening cast after the producer. If producer and consumer
// fuse, the casts change nothing. If the array is stored, it takes a fraction of the memory, and
// its readers still know its range.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void NarrowIntegers(Graph& graph);

}  // namespace stillframe::ir
