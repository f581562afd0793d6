// Whether one trip of a loop can touch an element that another writes.
#pragma once

#include "codegen/passes/loops/accesses.h"

namespace stillframe::ir {

// Makes the preheader require whatever keeps the trips apart. Returns false if nothing can.
bool RequireIndependence(const std::vector<Access>& accesses, Preheader& before);

// Whether the two are different elements on every trip, given that the trips are independent.
bool AreDistinct(const Access& write, const Access& other);

// For each array that is written, a view whose first axis runs along the trips and that holds all
// that they write. The preheader requires that they are within bounds.
std::optional<Values> ViewsOfWrites(const std::vector<Access>& accesses, Preheader& before);

}  // namespace stillframe::ir
