// Defines the partial derivatives of the elementwise operations.
//
// Each rule multiplies a seed by one partial derivative, so the same rules serve forward mode and
// reverse mode.
#pragma once

#include <initializer_list>

#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// Returns the product, but 0 wherever it is NaN and one of these factors is 0. An element that the
// result does not depend on thus contributes nothing, even if its own derivative is not finite.
Formula ZeroWhereAbsorbed(const Formula& product, std::initializer_list<Formula> factors);

// Returns `seed` times the node's derivative by one of its operands, or null if that is zero.
// `primal` gives the forward value of an operand or of the result, and is called only as needed.
Value* TimesPartial(Writer& writer, const Node& node, size_t operand, Value* seed,
                    absl::FunctionRef<Value*(Value*)> primal);

// Whether no derivative passes through the node, because it is piecewise constant or is a
// `StopGradient`.
bool CutsGradient(const Node& node);

}  // namespace stillframe::ir
