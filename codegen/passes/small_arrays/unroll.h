// Computes small arrays of a constant shape element by element, with the bits that a kernel would
// give. One that nothing else needs is never allocated.
//
// Scalar code has no exact flags. So this takes each result that could be an error to be finite,
// and leaves by a `kNotFinite` exit if one is not.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void UnrollSmallArrays(Graph& graph);

}  // namespace stillframe::ir
