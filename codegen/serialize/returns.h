// Gives a graph one result, however many returns it has.
#pragma once

#include "codegen/serialize/write.h"

namespace stillframe::serialize {

// Afterwards the body ends in the only return, whose tree this gives. A Python number takes the
// type that another return has.
Json MergeReturns(ir::Graph& graph, const std::map<int, Json>& trees);

}  // namespace stillframe::serialize
