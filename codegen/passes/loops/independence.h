// Dependence analysis: decides whether one iteration of a loop can touch an element that another
// writes.
//
// Vectors and threads need iterations that are independent. What cannot be proved at compile time,
// such as that two arrays do not overlap, becomes a condition that is computed before the loop.
#pragma once

#include "codegen/passes/loops/accesses.h"

namespace stillframe::ir {

// Vector code that delays its stores to the end of the iteration tolerates two kinds of dependence.
// One is a read of what a later iteration writes. The other is a read of one fixed element,
// provided that the vector falls back to scalar code when it is about to write that element.
struct Independence {
  // The condition that the loop has neither kind, which threads and immediate stores need.
  Value* has_neither;
  // The reads of the second kind.
  std::vector<Node*> fixed_reads;
};

// Adds to the preheader's condition whatever rules out all other dependences. Returns nothing if no
// condition can.
std::optional<Independence> RequireIndependence(const std::vector<Access>& accesses,
                                                Preheader& before);

// Whether the two accesses are to different elements within each iteration, given that the
// iterations are independent.
bool AreDistinct(const Access& write, const Access& other);

// Returns a view of each written array that covers all the writes, and whose first axis runs along
// the iterations. The runtime saves these in order to undo a parallel round. The preheader's
// condition then requires that they are within bounds.
std::optional<Values> ViewsOfWrites(const std::vector<Access>& accesses, Preheader& before);

}  // namespace stillframe::ir
