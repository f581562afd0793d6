// The order in which a kernel would combine the elements of a reduction, for passes that spell out
// a short one and must not change its bits.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// Whether `CombineInOrder` can do this reduction, whose reduced axes have constant lengths.
bool HasKnownOrder(const Node& reduction);

// Combines `start`, which is the identity, and the terms. `combine` makes the last value too.
Value* CombineInOrder(const Node& reduction, Value* start, const Values& terms,
                      absl::FunctionRef<Value*(Value*, Value*)> combine);

}  // namespace stillframe::ir
