// Passes integers from one operation to the next in the narrowest type that holds their range.
// Where the two fuse, that changes nothing. Where the array is stored, it is a fraction of the
// size, and its readers still know its range.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void NarrowIntegers(Graph& graph);

}  // namespace stillframe::ir
