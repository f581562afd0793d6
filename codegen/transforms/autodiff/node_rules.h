// Holds the derivative rules for reductions and linear algebra that forward mode and reverse mode
// share.
//
// The rules for elementwise operations are in partials.h.
#pragma once

#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// Throws `NoDerivative` for the kinds of node that have none.
void RequireDerivative(const Node& node);

// Broadcasts an array with the shape of the reduction's result back to `shape`, its source's shape.
Value* Unreduced(Writer& writer, const Node& reduction, Value* reduced, const Values& shape);
// Returns `seed` times the derivative of a product, a minimum or a maximum by each element of
// `source`. `result` gives the reduction's result, and is called only if that is needed.
Formula TimesSlopesOfReduction(Writer& writer, const Node& reduction, const Formula& seed,
                               Value* source, absl::FunctionRef<Value*()> result);

// Inserts an axis of length 1 for each of `missing`, so that the array has `rank` axes.
Value* WithAxes(Builder& builder, Value* array, int rank, AxisSet missing);

// Calls LAPACK with the same batch axes as `original`. The result has the dtype and shape of
// `like`.
Value* CallLapack(Writer& writer, const Node& original, Value* loop, const Values& operands,
                  const Values& extents, const Type& like);
Value* Inverse(Writer& writer, const Node& original, Value* matrices);
// Returns the lower triangle of each matrix, with the diagonal halved.
Value* LowerHalf(Writer& writer, Value* matrices);

}  // namespace stillframe::ir
