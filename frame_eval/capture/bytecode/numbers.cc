// Captures arithmetic on Python's bools, ints and floats. An int is held in 64 bits. Where it would
// overflow, or where Python would raise, a check fails and the interpreter does the operation.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/core/arithmetic.h"
#include "frame_eval/capture/core/operators.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

// Converts to a double, and checks that an int is not rounded. Python divides and compares ints
// exactly, without rounding them first.
Value* ExactFloat(Context& context, Value* number) {
  ir::Builder& builder = context.builder;
  if (!IsFloat(number->dtype())) {
    number = builder.Cast(number, DType::kInt64);
    context.deopt.Check(core::IsExactAsFloat(builder, number),
                        Reason::kIntTooLargeToBeFloatExactly);
  }
  return builder.Cast(number, DType::kFloat64);
}

void RequireDivisor(Context& context, Op op, Value* divisor) {
  if (op != Op::kDivide && op != Op::kFloorDivide && op != Op::kRemainder) return;
  context.deopt.Check(context.builder.Cast(divisor, DType::kBool), Reason::kNumberDividedByZero);
}

// Where C's `pow` gives a NaN or an infinity for finite operands, Python raises or returns a
// complex number, so that case deoptimises.
Value* FloatPower(Context& context, Value* base, Value* exponent) {
  ir::Builder& builder = context.builder;
  Value* power = core::ScalarPower(builder, base, exponent, context.policy.needs_exact_bits);
  const auto finite = [&](Value* value) { return builder.Apply(Op::kIsFinite, {value}); };
  context.deopt.Check(
      builder.Or(finite(power), builder.Not(builder.And(finite(base), finite(exponent)))),
      Reason::kPowerOutOfRange);
  return power;
}

Value* ApplyToFloats(Context& context, Op op, Values operands) {
  const bool compares = Info(op).op_class == ir::OpClass::kPredicate;
  for (Value*& operand : operands) {
    operand =
        compares ? ExactFloat(context, operand) : context.builder.Cast(operand, DType::kFloat64);
  }
  if (IsBitwise(op)) core::BailOut(Reason::kBitwiseOperatorAppliedToFloat);
  if (op == Op::kPower) return FloatPower(context, operands[0], operands[1]);
  RequireDivisor(context, op, operands.back());
  return context.builder.Apply(op, operands);
}

Value* IntPower(Context& context, Value* base, Value* exponent) {
  ir::Builder& builder = context.builder;
  Value* is_whole = builder.LessEqual(builder.Int(0), exponent);
  if (!context.deopt.Speculate(is_whole, Reason::kIntRaisedToNegativePower) &&
      !context.path.Decide(is_whole)) {
    return ApplyToFloats(context, Op::kPower, {base, exponent});
  }
  if (!exponent->is_constant() || exponent->bits > 4) {
    context.deopt.Check(builder.Not(builder.Apply(Op::kPowerWraps, {base, exponent})),
                        Reason::kIntOverflow);
    return builder.Apply(Op::kPower, {base, exponent});
  }
  Value* power = builder.Int(1);
  for (int64_t i = 0; i < exponent->bits; ++i) {
    context.deopt.Check(builder.Not(core::Wraps(builder, Op::kMultiply, {power, base})),
                        Reason::kIntOverflow);
    power = builder.Multiply(power, base);
  }
  return power;
}

Value* ApplyToInts(Context& context, Op op, Values operands) {
  ir::Builder& builder = context.builder;
  for (Value*& operand : operands) operand = builder.Cast(operand, DType::kInt64);
  Value* left = operands.front();
  Value* right = operands.back();
  RequireDivisor(context, op, right);
  if (op == Op::kDivide)
    return builder.Apply(op, {ExactFloat(context, left), ExactFloat(context, right)});
  if (op == Op::kPower) return IntPower(context, left, right);
  Value* result = builder.Apply(op, operands);
  Value* wraps = core::Wraps(builder, op, operands);
  if (op == Op::kFloorDivide) {
    wraps = builder.And(builder.Equal(left, builder.Int(INT64_MIN)),
                        builder.Equal(right, builder.Int(-1)));
  }
  if (op == Op::kLeftShift || op == Op::kRightShift) {
    context.deopt.Check(builder.LessEqual(builder.Int(0), right), Reason::kShiftCountNegative);
  }
  if (op == Op::kLeftShift)
    wraps = builder.Not(builder.Equal(builder.Apply(Op::kRightShift, {result, right}), left));
  context.deopt.Check(builder.Not(wraps), Reason::kIntOverflow);
  return result;
}

}  // namespace

const AbstractValue* ApplyToNumbers(Context& context, Operator op, const AbstractValues& operands) {
  const Op primitive = core::PrimitiveOf(op);
  Values values;
  for (const AbstractValue* operand : operands) values.push_back(operand->ir_value);
  const bool has_float = std::ranges::any_of(values, IsFloat, &Value::dtype);
  if (op == Operator::kMatmul) core::BailOut(Reason::kScalarInMatmul);
  if (op == Operator::kInvert && values[0]->dtype() == DType::kBool &&
      !cpython::kInvertsBoolsQuietly)
    core::BailOut(Reason::kInvertedBool);
  if (op == Operator::kPositive) {
    return has_float ? operands[0]
                     : context.values.Python(context.builder.Cast(values[0], DType::kInt64));
  }
  const bool is_logical = op == Operator::kAnd || op == Operator::kOr || op == Operator::kXor;
  if (is_logical && values[0]->dtype() == DType::kBool && values[1]->dtype() == DType::kBool) {
    return context.values.Python(context.builder.Apply(primitive, values));
  }
  return context.values.Python(has_float ? ApplyToFloats(context, primitive, values)
                                         : ApplyToInts(context, primitive, values));
}

}  // namespace stillframe::capture
