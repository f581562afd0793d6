// The derivatives of the elementwise operations.
#pragma once

#include "codegen/passes/gradient/writer.h"

namespace stillframe::ir {

// `seed` times the derivative of the node for one of its operands, or null if that is zero.
// `recall` gives an operand or the result, and is asked only for those that are needed.
Value* TimesPartial(Writer& writer, const Node& node, size_t operand, Value* seed,
                    absl::FunctionRef<Value*(Value*)> recall);

}  // namespace stillframe::ir
