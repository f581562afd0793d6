// Merges the returns of a graph into one.
//
// Capture ends each path with a return of its own, but a package's graph has a single list of
// outputs. All paths must therefore return the same structure with the same types.
#pragma once

#include "codegen/serialize/write.h"

namespace stillframe::serialize {

// Afterwards the body ends in the only return. `trees` is `Description::results`, and the merged
// tree is returned. A Python number is converted to the dtype that another path returns there.
// Throws `Unportable` if the returns do not agree.
Json MergeReturns(ir::Graph& graph, const std::map<int, Json>& trees);

}  // namespace stillframe::serialize
