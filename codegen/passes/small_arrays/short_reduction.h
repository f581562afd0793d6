// Reproduces the order in which a kernel would combine the elements of a reduction.
//
// Floating-point addition is not associative, so the passes that unroll a short reduction must
// follow that order to keep its bits.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// Whether `CombineInOrder` can do this reduction. Its reduced axes must have constant lengths.
bool HasKnownOrder(const Node& reduction);

// Combines `start`, which is the identity, with the terms. The result is always the value that the
// last call of `combine` has made.
Value* CombineInOrder(const Node& reduction, Value* start, const Values& terms,
                      absl::FunctionRef<Value*(Value*, Value*)> combine);

}  // namespace stillframe::ir
