// Decides whether and how a loop's independent iterations can run in the lanes of a vector, and
// estimates the cost.
//
// This is the legality test and the cost model behind plan_loops.h. The loop may hold branches and
// other loops, so vectorising an outer loop also has the effect of loop interchange.
#pragma once

#include <optional>

#include "codegen/analysis/lanes.h"
#include "codegen/passes/loops/accesses.h"

namespace stillframe::ir {

struct Vectorization {
  VectorizeAttributes plan;
  // Accesses, each with the `AccessAttributes::cell` that it is to get.
  std::vector<std::pair<Node*, int>> cells;
  double cost = 0;  // The cost of one iteration, in the units of `ScalarCost`.
};

// If the loop cannot be vectorised, this returns nothing and sets `why_not`.
std::optional<Vectorization> TryToVectorize(const CountedLoop& counted,
                                            const std::vector<Access>& accesses,
                                            const char*& why_not);

// The cost of one node in scalar code, roughly in instructions.
double ScalarCost(const Node& node);

}  // namespace stillframe::ir
