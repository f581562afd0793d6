// Whether one trip of a loop can touch an element that another writes.
#pragma once

#include "codegen/passes/loops/accesses.h"

namespace stillframe::ir {

// A vector of trips that stores only at its end can bear two kinds of dependence: a read of what a
// later trip writes, and a read of one fixed element, if it gives up when it comes to write that.
struct Independence {
  Value* has_neither;
  std::vector<Node*> fixed_reads;
};

// Makes the preheader require whatever else keeps the trips apart. Nothing if nothing can.
std::optional<Independence> RequireIndependence(const std::vector<Access>& accesses,
                                                Preheader& before);

// Whether the two are different elements on every trip, given that the trips are independent.
bool AreDistinct(const Access& write, const Access& other);

// For each array that is written, a view whose first axis runs along the trips and that holds all
// that they write. The preheader requires that they are within bounds.
std::optional<Values> ViewsOfWrites(const std::vector<Access>& accesses, Preheader& before);

}  // namespace stillframe::ir
