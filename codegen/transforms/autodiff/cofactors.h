// Computes the cofactor matrix, which is the derivative of a determinant by each element.
//
// The usual formula takes it from the inverse, which fails for a singular matrix although the
// derivative exists. So a small matrix that is nearly singular gets its cofactors by definition.
#pragma once

#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// `call` is the node that has computed `determinants` from `matrices`, and `loop` is its inner
// loop.
Value* Cofactors(Writer& writer, const Node& call, Value* loop, Value* matrices,
                 Value* determinants);

}  // namespace stillframe::ir
