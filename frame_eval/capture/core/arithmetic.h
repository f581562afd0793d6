// Emits the scalar arithmetic that Python's numbers and NumPy's have in common.
//
// The operators of both kinds of number are captured with these, so that they agree.
#pragma once

#include "codegen/ir/builder.h"

namespace stillframe::capture::core {

// The condition that an integer sum, difference, product, negation or absolute value overflows its
// dtype. It is the constant false for any other op.
ir::Value* Wraps(ir::Builder& builder, ir::Op op, const ir::Values& operands);

// Calls the maths function that the runtime provides under that name.
ir::Value* CallMath(ir::Builder& builder, const std::string& name, const ir::Values& operands);

// Calls the C library's `pow`. Unless `is_exact`, the exponents 2 and 0.5 become a multiplication
// and a square root, which in rare cases round differently.
ir::Value* ScalarPower(ir::Builder& builder, ir::Value* base, ir::Value* exponent, bool is_exact);

// Whether a float64 can hold the int64 without rounding.
ir::Value* IsExactAsFloat(ir::Builder& builder, ir::Value* integer);

}  // namespace stillframe::capture::core
