// Which arrays a graph may change.
#pragma once

#include "absl/container/flat_hash_set.h"
#include "codegen/ir/graph.h"

namespace stillframe::serialize {

// The targets of writes, and all that they may be views of or have come from by a jump.
absl::flat_hash_set<const ir::Value*> WrittenArrays(const ir::Region& body);

}  // namespace stillframe::serialize
