// Scalar replacement for small arrays of a constant shape.
//
// On a few elements, allocating an array and launching a kernel cost more than the arithmetic. This
// pass computes each element by scalar code, with the bits that a kernel would give. An array that
// nothing else needs is never allocated.
//
// Scalar code has no exact floating-point flags. So the pass speculates that each result which
// could show an error is finite, and leaves by a `kNotFinite` exit if one is not.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void UnrollSmallArrays(Graph& graph);

}  // namespace stillframe::ir
