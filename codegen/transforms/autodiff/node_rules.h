// What the two modes of differentiation both need to know of a node.
#pragma once

#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// Throws `NoDerivative` for the kinds of node that have none.
void RequireDerivative(const Node& node);

// Gives what the reduction has made the shape of its source again.
Value* Unreduced(Writer& writer, const Node& reduction, Value* reduced, const Values& shape);
// `seed` times the derivative of a product's or an extremum's result by each element of `source`.
// `result` is only asked for if needed.
Formula TimesSlopesOfReduction(Writer& writer, const Node& reduction, const Formula& seed,
                               Value* source, absl::FunctionRef<Value*()> result);

// Puts back axes of length 1 that stood for a vector's missing ones.
Value* WithAxes(Builder& builder, Value* array, int rank, AxisSet missing);

// A call of LAPACK for the same batch as `original`.
Value* CallLapack(Writer& writer, const Node& original, Value* loop, const Values& operands,
                  const Values& extents, const Type& like);
Value* Inverse(Writer& writer, const Node& original, Value* matrices);
// The lower triangles, with half of the diagonal.
Value* LowerHalf(Writer& writer, Value* matrices);

}  // namespace stillframe::ir
