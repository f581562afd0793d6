// Scalar arithmetic that Python's numbers and NumPy's have in common.
#pragma once

#include "codegen/graph/builder.h"

namespace stillframe::trace {

// Whether an integer sum, difference, product, negation or absolute value does not fit its dtype.
// False for any other op.
ir::Value* Wraps(ir::Builder& builder, ir::Op op, const ir::Values& operands);

// The imported function of that name.
ir::Value* CallMath(ir::Builder& builder, const std::string& name, const ir::Values& operands);

// The C library's `pow`, or a correctly rounded form where a constant exponent has one.
ir::Value* ScalarPower(ir::Builder& builder, ir::Value* base, ir::Value* exponent);

}  // namespace stillframe::trace
