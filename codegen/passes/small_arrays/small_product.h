// The order in which the runtime would sum a small matrix product, for unrolling it with the same
// bits.
#pragma once

#include <vector>

#include "codegen/analysis/aliases.h"
#include "codegen/ir/graph.h"
#include "runtime/kernels/product_order.h"

namespace stillframe::ir {

// For each element of one matrix of the result, whose shape is constant. It is empty if the order
// is not known, as when it may depend on a stride that is not.
std::vector<runtime::TermOrder> OrderOfSmallProduct(const Node& product, const Aliases& aliases);

}  // namespace stillframe::ir
