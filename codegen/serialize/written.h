// Finds the arrays that a graph may write to.
//
// A package declares which of its inputs are written. The writer uses this analysis to say so, and
// the reader uses it to verify the claim.
#pragma once

#include "absl/container/flat_hash_set.h"
#include "codegen/ir/graph.h"

namespace stillframe::serialize {

// Returns the targets of writes, and every array that they may come from through views and jumps.
absl::flat_hash_set<const ir::Value*> WrittenArrays(const ir::Region& body);

}  // namespace stillframe::serialize
