// The derivative of a determinant by each element of its matrix.
#pragma once

#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// `call` is the node that has made `determinants` of `matrices`, and `loop` is its inner loop.
Value* Cofactors(Writer& writer, const Node& call, Value* loop, Value* matrices,
                 Value* determinants);

}  // namespace stillframe::ir
