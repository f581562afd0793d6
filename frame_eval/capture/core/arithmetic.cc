#include "frame_eval/capture/core/arithmetic.h"

#include <limits>

namespace stillframe::capture::core {

using ir::Op;
using ir::Value;

Value* Wraps(ir::Builder& builder, Op op, const ir::Values& operands) {
  const DType dtype = operands[0]->dtype();
  switch (op) {
    case Op::kAdd:
      return builder.Apply(Op::kAddWraps, operands);
    case Op::kSubtract:
      return builder.Apply(Op::kSubtractWraps, operands);
    case Op::kMultiply:
      return builder.Apply(Op::kMultiplyWraps, operands);
    case Op::kAbsolute:
      if (!IsSigned(dtype)) return builder.Bool(false);
      [[fallthrough]];
    case Op::kNegative:
      return builder.Apply(Op::kSubtractWraps, {builder.Integer(dtype, 0), operands[0]});
    default:
      return builder.Bool(false);
  }
}

Value* CallMath(ir::Builder& builder, const std::string& name, const ir::Values& operands) {
  return builder.Pure(Op::kCallMath, operands, operands[0]->type, ir::MathCallAttributes{name});
}

Value* ScalarPower(ir::Builder& builder, Value* base, Value* exponent, bool is_exact) {
  if (is_exact) return CallMath(builder, "pow", {base, exponent});
  if (exponent->is_constant() && exponent->AsDouble() == 2) return builder.Multiply(base, base);
  if (!exponent->is_constant() || exponent->AsDouble() != 0.5)
    return CallMath(builder, "pow", {base, exponent});
  // Unlike `sqrt`, `pow` treats -0 and -inf as if they were positive.
  Value* magnitude = builder.Apply(Op::kAbsolute, {base});
  Value* lowest = builder.Float(base->dtype(), -std::numeric_limits<double>::infinity());
  Value* root =
      builder.Apply(Op::kSqrt, {builder.Select(builder.Equal(base, lowest), magnitude, base)});
  // Adding zero turns -0 into +0. Unlike `abs`, it keeps the infinite derivative there.
  return builder.Add(root, builder.Float(base->dtype(), 0));
}

ir::Value* IsExactAsFloat(ir::Builder& builder, ir::Value* integer) {
  constexpr int64_t kExact = int64_t{1} << 53;
  return builder.And(builder.LessEqual(builder.Int(-kExact), integer),
                     builder.LessEqual(integer, builder.Int(kExact)));
}

}  // namespace stillframe::capture::core
