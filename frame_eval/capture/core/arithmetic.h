// Scalar arithmetic that Python's numbers and NumPy's have in common.
#pragma once

#include "codegen/ir/builder.h"

namespace stillframe::capture::core {

// Whether an integer sum, difference, product, negation or absolute value does not fit its dtype.
// False for any other op.
ir::Value* Wraps(ir::Builder& builder, ir::Op op, const ir::Values& operands);

// The imported function of that name.
ir::Value* CallMath(ir::Builder& builder, const std::string& name, const ir::Values& operands);

// The C library's `pow`. Unless it `is_exact`, a square and a root are the plain operations, which
// in rare cases round the other way.
ir::Value* ScalarPower(ir::Builder& builder, ir::Value* base, ir::Value* exponent, bool is_exact);

}  // namespace stillframe::capture::core
