// Whether and how the independent trips of a loop can run in the lanes of a vector. The loop may
// hold branches and other loops, so choosing an outer one is also how loops are interchanged.
#pragma once

#include <optional>

#include "codegen/analysis/lanes.h"
#include "codegen/passes/loops/accesses.h"

namespace stillframe::ir {

struct Vectorization {
  VectorizeAttributes plan;
  std::vector<std::pair<Node*, int>> cells;
  double cost = 0;  // Of one trip.
};

std::optional<Vectorization> TryToVectorize(const CountedLoop& counted,
                                            const std::vector<Access>& accesses,
                                            const char*& why_not);

// Of one node, roughly in instructions.
double ScalarCost(const Node& node);

}  // namespace stillframe::ir
