// Captures Python's operators on arrays and NumPy scalars.
//
// An operator is mostly a call of a ufunc. This file adds the cases in which NumPy does something
// else: special exponents of `**`, the arithmetic of scalars, and the ordering of complex numbers.
#include <algorithm>
#include <array>

#include "frame_eval/capture/core/arithmetic.h"
#include "frame_eval/capture/core/operators.h"
#include "frame_eval/capture/numpy/exact_loops.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/capture/numpy/ufuncs.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture::numpy {
namespace {

// NumPy computes `array ** number` with another ufunc for some exponents, which shows in warnings
// and, for booleans, in the dtype. Returns the name of that ufunc, or "" for an ordinary power.
std::string PowerFastPath(Context& context, const AbstractValue* base,
                          const AbstractValue* exponent) {
  if (!base->is_array() || !exponent->is_python_scalar()) return "";
  const bool is_int = exponent->dtype() == DType::kInt64;
  if (is_int && base->dtype() == DType::kBool) {
    return context.path.Decide(context.builder.Equal(exponent->ir_value, context.builder.Int(2)))
               ? "square"
               : "";
  }
  if (IsComplex(exponent->dtype())) return "";
  // For float32 and float64, the code for `power` looks for these exponents itself. For float16 and
  // complex numbers they are left to NumPy.
  if (!exponent->ir_value->is_constant() && IsHalfOrComplex(base->dtype())) {
    ir::Builder& builder = context.builder;
    for (const double special : {2.0, -1.0, 0.5, 1.0, 0.0})
      Expect(context, builder.Not(builder.Equal(builder.Cast(exponent->ir_value, DType::kFloat64),
                                                builder.Float(DType::kFloat64, special))));
  }
  if (!exponent->ir_value->is_constant()) return "";
  if (is_int && exponent->ir_value->Is(2)) return "square";
  if (!IsInexact(base->dtype())) return "";
  if (is_int && exponent->ir_value->Is(-1)) return "reciprocal";
  return exponent->ir_value->AsDouble() == 0.5 ? "sqrt" : "";
}

// Before NumPy 2.3, any real scalar exponent can select another ufunc, and then does not affect the
// dtype. Returns null for an ordinary power.
const AbstractValue* OldPowerFastPath(Context& context, const AbstractValue* base,
                                      const AbstractValue* exponent, const AbstractValue* target) {
  if (!base->is_array() || exponent->rank() > 0 || IsComplex(exponent->dtype()) ||
      (exponent->dtype() == DType::kBool && !exponent->is_python_scalar()))
    return nullptr;
  ir::Builder& builder = context.builder;
  Value* number = builder.Cast(Unwrap(context, exponent)->ir_value, DType::kFloat64);
  if (!IsInexact(base->dtype())) {
    if (!context.path.Decide(builder.Equal(number, builder.Float(DType::kFloat64, 2))))
      return nullptr;
    const bool widens = IsFloat(exponent->dtype()) && IsInteger(base->dtype()) && target == nullptr;
    return ApplyUfunc(context, "square",
                      {widens ? Nd(context, base).As(DType::kFloat64).abstract_value() : base},
                      target);
  }
  number = SpecializeExponent(context, number);
  if (!number->is_constant()) return nullptr;
  if (number->AsDouble() == 0)
    return ApplyUfunc(context, "power", {base, context.values.Int(0)}, target);
  for (const auto& [special, ufunc] : {std::pair(1.0, "positive"), std::pair(-1.0, "reciprocal"),
                                       std::pair(0.5, "sqrt"), std::pair(2.0, "square")}) {
    if (number->AsDouble() == special) return ApplyUfunc(context, ufunc, {base}, target);
  }
  return nullptr;
}

// NumPy's scalars have their own arithmetic, in which integer overflow warns. It applies when one
// operand is a NumPy scalar that has the common dtype already, unless the first is a NumPy bool.
const AbstractValue* ApplyToScalars(Context& context, Op op, const std::string& name,
                                    const AbstractValues& operands) {
  const std::vector<DType> loop = ResolveLoop(name, operands);
  const DType common = op == Op::kDivide ? ResultType(operands) : loop[0];
  const bool starts_with_bool =
      !operands[0]->is_python_scalar() && operands[0]->dtype() == DType::kBool;
  const bool is_scalar_math = common != DType::kBool && !starts_with_bool &&
                              std::ranges::any_of(operands, [&](const AbstractValue* operand) {
                                return !operand->is_python_scalar() && operand->dtype() == common;
                              });
  if (!is_scalar_math) return ApplyUfunc(context, name, operands);

  const std::string scalar_name = "scalar " + name;
  Expression expression(context, scalar_name, operands);
  expression.UseScalarMath();
  ir::Values values;
  for (int i = 0; i < std::ssize(operands); ++i) {
    values.push_back(expression.Operand(i, loop[0]));
  }
  if (op == Op::kPower && IsFloat(common) && common != DType::kFloat16) {
    Value* power =
        core::ScalarPower(context.builder, values[0], values[1], context.policy.needs_exact_bits);
    context.deopt.ReportResult(op, {values[0], values[1], power}, scalar_name, kAllFpErrors);
    return expression.Finish(power);
  }
  if (IsInteger(loop[0])) {
    context.deopt.ReportIf(core::Wraps(context.builder, op, values), kOverflow, scalar_name,
                           kOverflow);
  }
  return expression.Finish(ComputeUfunc(expression, name, loop));
}

// Handles `<` and the like on complex numbers. Whether NumPy warns of a NaN depends on which side
// it is on, and the warning names the ufunc that ran, so a reflected comparison must be imitated.
// Returns null if the operation needs no special handling.
const AbstractValue* CompareComplex(Context& context, Op op, const AbstractValues& operands) {
  constexpr std::array kOrders = {Op::kLess, Op::kLessEqual, Op::kGreaterEqual, Op::kGreater};
  const auto place = std::ranges::find(kOrders, op) - kOrders.begin();
  if (place == std::ssize(kOrders) || context.policy.is_final ||
      std::ranges::none_of(operands,
                           [](const AbstractValue* value) { return IsComplex(value->dtype()); }))
    return nullptr;
  if (std::ranges::none_of(operands, &AbstractValue::is_array))
    core::BailOut(Reason::kOrderOfComplexScalars);
  // With a Python scalar on the left, Python calls the array's reflected comparison.
  return operands[0]->is_python_scalar()
             ? ApplyUfunc(context, std::string(Info(kOrders.rbegin()[place]).name),
                          {operands[1], operands[0]})
             : nullptr;
}

}  // namespace

const AbstractValue* ApplyOperator(Context& context, cpython::Operator op, AbstractValues operands,
                                   bool in_place) {
  const Op primitive = core::PrimitiveOf(op);
  if (std::ranges::any_of(operands, [](const AbstractValue* value) {
        return value->is_numeric() && value->dtype() == DType::kUInt64;
      })) {
    for (const AbstractValue*& operand : operands) operand = AsUInt64Constant(context, operand);
  }
  // An array converts a list operand to an array. A NumPy scalar does not: it lets `*` repeat the
  // list.
  const bool has_array = std::ranges::any_of(operands, &AbstractValue::is_array) &&
                         (!in_place || operands[0]->is_numeric());
  for (const AbstractValue*& operand : operands) {
    operand = has_array && ShortItems(context, operand).has_value()
                  ? Nd(context, operand).abstract_value()
                  : PackComplex(context, operand);
    RequireNumeric(cpython::SymbolOf(op), operand);
  }
  const AbstractValue* target = in_place && operands[0]->is_array() ? operands[0] : nullptr;
  if (primitive == Op::kMatmul) {
    return WriteProductToOut(context, Matmul(context, operands[0], operands[1], "matmul"), target);
  }
  if (const AbstractValue* order = CompareComplex(context, primitive, operands)) return order;
  const std::string name(primitive == Op::kCast ? "positive" : Info(primitive).name);
  if (std::ranges::none_of(operands, &AbstractValue::is_array) &&
      Info(primitive).op_class != ir::OpClass::kPredicate) {
    return ApplyToScalars(context, primitive, name, operands);
  }
  if (primitive == Op::kPower && NumpyRelease() < Release{2, 3}) {
    if (const AbstractValue* power = OldPowerFastPath(context, operands[0], operands[1], target))
      return power;
  } else if (primitive == Op::kPower) {
    const std::string fast_path = PowerFastPath(context, operands[0], operands[1]);
    if (!fast_path.empty()) return ApplyUfunc(context, fast_path, {operands[0]}, target);
  }
  return ApplyUfunc(context, name, operands, target);
}

}  // namespace stillframe::capture::numpy
