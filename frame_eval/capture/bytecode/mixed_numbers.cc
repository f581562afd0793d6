// Captures arithmetic on a number that may be an int or a float, with no fork of the path.
//
// Forking on each operand would give an expression of n such numbers 2 ** n versions. So both the
// int and the float result are computed, and the operands' tags say which of them counts.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/core/arithmetic.h"
#include "frame_eval/capture/core/operators.h"
#include "frame_eval/cpython/operators.h"

namespace stillframe::capture {
namespace {

bool IsPythonNumberOf(const AbstractValue* value, DType dtype) {
  return value->is_python_scalar() && value->dtype() == dtype;
}

bool IsIntOrFloat(const AbstractValue* value) {
  return value->form == Form::kUnion && value->items.size() == 2 &&
         IsPythonNumberOf(value->items[0], DType::kInt64) &&
         IsPythonNumberOf(value->items[1], DType::kFloat64);
}

// The parts of the operands. An int may have any value while it does not count.
struct MixedOperands {
  ir::Value* are_ints;
  ir::Values integers = {};
  ir::Values floats = {};  // An int is converted.
  ir::Value* are_exact;    // No conversion has rounded.
};

MixedOperands TakeApart(ir::Builder& builder, const AbstractValues& operands) {
  MixedOperands parts = {.are_ints = builder.Bool(true), .are_exact = builder.Bool(true)};
  for (const AbstractValue* operand : operands) {
    const bool is_union = operand->form == Form::kUnion;
    ir::Value* is_int = is_union ? builder.Equal(operand->ir_value, builder.Int(0))
                                 : builder.Bool(!operand->is_float());
    ir::Value* integer = is_union              ? operand->items[0]->ir_value
                         : operand->is_float() ? builder.Int(0)
                                               : builder.Cast(operand->ir_value, DType::kInt64);
    parts.are_ints = builder.And(parts.are_ints, is_int);
    parts.integers.push_back(integer);
    parts.floats.push_back(is_union ? builder.Select(is_int, builder.Cast(integer, DType::kFloat64),
                                                     operand->items[1]->ir_value)
                                    : builder.Cast(operand->ir_value, DType::kFloat64));
    parts.are_exact = builder.And(
        parts.are_exact, builder.Or(builder.Not(is_int), core::IsExactAsFloat(builder, integer)));
  }
  return parts;
}

}  // namespace

const AbstractValue* ApplyToMixedNumbers(Context& context, Operator op,
                                         const AbstractValues& operands) {
  const bool keeps_ints = op == Operator::kAdd || op == Operator::kSubtract ||
                          op == Operator::kMultiply || op == Operator::kNegative;
  const auto is_number = [](const AbstractValue* any) {
    return any->is_python_scalar() || IsIntOrFloat(any);
  };
  if ((!keeps_ints && op != Operator::kDivide && !cpython::IsComparison(op)) ||
      std::ranges::none_of(operands, IsIntOrFloat) || !std::ranges::all_of(operands, is_number) ||
      context.policy.needs_virtual_objects || !context.policy.can_use_real_objects ||
      context.deopt.IsGenericIf(kFails))
    return nullptr;
  ir::Builder& builder = context.builder;
  const MixedOperands parts = TakeApart(builder, operands);
  // Python divides and compares ints exactly, without rounding them first.
  if (!keeps_ints) context.deopt.Check(parts.are_exact, Reason::kIntTooLargeToBeFloatExactly);
  AbstractValues floats;
  for (ir::Value* value : parts.floats) floats.push_back(context.values.Python(value));
  const AbstractValue* result = ApplyToNumbers(context, op, floats);
  context.graph.NoteArithmetic();
  if (!keeps_ints || parts.are_ints->Is(0)) return result;
  const ir::Op primitive = core::PrimitiveOf(op);
  context.deopt.Check(
      builder.Not(builder.And(parts.are_ints, core::Wraps(builder, primitive, parts.integers))),
      Reason::kIntOverflow);
  return context.values.IntOrFloat(parts.are_ints, builder.Apply(primitive, parts.integers),
                                   result->ir_value);
}

}  // namespace stillframe::capture
