// Finds the order in which the runtime would sum the terms of a small matrix product.
//
// Unrolled code must follow that order to give the same bits. For a product that goes to BLAS, it
// depends on the shape and the strides, and is found by trial; see runtime/kernels/product_order.h.
#pragma once

#include <vector>

#include "codegen/analysis/aliases.h"
#include "codegen/ir/graph.h"
#include "runtime/kernels/product_order.h"

namespace stillframe::ir {

// Returns the order for each element of one matrix of the result, or a single order for them all.
// The result's shape must be constant. The list is empty if the order is unknown, as when it may
// depend on an unknown stride.
std::vector<runtime::TermOrder> OrderOfSmallProduct(const Node& product, const Aliases& aliases);

}  // namespace stillframe::ir
