// The derivatives of the elementwise operations.
#pragma once

#include <initializer_list>

#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// The product, but 0 where one of these factors is 0 and another is infinite or NaN. This is how an
// element that the result leaves out adds nothing, whatever its own steps gave.
Formula ZeroWhereAbsorbed(const Formula& product, std::initializer_list<Formula> factors);

// `seed` times the derivative of the node for one of its operands, or null if that is zero.
// `primal` gives an operand or the result, and is asked only for those that are needed.
Value* TimesPartial(Writer& writer, const Node& node, size_t operand, Value* seed,
                    absl::FunctionRef<Value*(Value*)> primal);

// Whether the node is constant wherever it is continuous, or has been told to count as that.
bool CutsGradient(const Node& node);

}  // namespace stillframe::ir
