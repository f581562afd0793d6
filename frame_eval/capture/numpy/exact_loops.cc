#include "frame_eval/capture/numpy/exact_loops.h"

#include <algorithm>
#include <ranges>

#include "codegen/analysis/aliases.h"
#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/arguments.h"
#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/support/trials.h"
#include "runtime/math/host_math.h"

namespace stillframe::capture::numpy {
namespace {

// This looks at the steps of views where it can, since asking for an array's stride would force the
// array into memory and prevent fusion.
Value* HasNoNegativeStride(ir::Builder& builder, Value* array) {
  Value* result = builder.Bool(true);
  const auto require = [&](Value* step) {
    result = builder.And(result, builder.LessEqual(builder.Int(0), step));
  };
  while (array->type.layout.packing != ir::Packing::kContiguous) {
    if (array->node == nullptr || array->node->op != Op::kView) {
      for (const int axis : array->type.layout.order) require(ir::StrideOf(builder, array, axis));
      break;
    }
    for (const ir::ViewMap::Axis& axis : ir::ViewMap::Of(*array->node).axes) {
      if (axis.source_axis != ir::ViewMap::kNewAxis) require(axis.step);
    }
    array = array->node->operands[0];
  }
  return result;
}

bool AreApart(const Value* first, const Value* second) {
  return RootOf(first) != RootOf(second) && (IsFresh(RootOf(first)) || IsFresh(RootOf(second)));
}

void ExpectNoNegativeStrides(Context& context, AbstractValues arrays, const AbstractValue* target) {
  if (target != nullptr) arrays.push_back(target);
  for (const AbstractValue* value : arrays) {
    if (value->rank() > 0) Expect(context, HasNoNegativeStride(context.builder, value->ir_value));
  }
}

void ExpectSameOrApart(Context& context, const AbstractValues& operands,
                       const AbstractValue* target) {
  ir::Builder& builder = context.builder;
  for (const AbstractValue* value : operands) {
    if (target == nullptr || !target->is_array() || value->rank() == 0 ||
        value->ir_value == target->ir_value || AreApart(value->ir_value, target->ir_value))
      continue;
    Expect(context, builder.Not(builder.Pure(Op::kOverlaps, {value->ir_value, target->ir_value},
                                             ir::Type::Scalar(DType::kBool))));
  }
}

// Whether the real or the imaginary part is known to be zero.
bool IsRealOrImaginary(const Value* number) {
  if (!IsComplex(number->dtype())) return true;
  const ir::Node* maker = number->node;
  return !number->is_array() && maker != nullptr && maker->op == Op::kComplex &&
         std::ranges::any_of(maker->operands, [](const Value* part) {
           return part->is_constant() && part->AsDouble() == 0;
         });
}

}  // namespace

std::optional<Op> MathFunctionNamed(const std::string& name) {
  const auto* info = std::ranges::find(ir::kOps, name, &ir::OpInfo::name);
  return info != ir::kOps.end() && IsMathFunction(info->op) ? std::optional(info->op)
                                                            : std::nullopt;
}

void ExpectUsualPath(Context& context, Op op, DType dtype, const AbstractValues& operands,
                     const AbstractValue* target) {
  if (!ProvideMathLoops()) core::BailOut(Reason::kMathsLoopMissing);
  if (dtype == DType::kFloat64 &&
      runtime::CallsCLibrary(ir::HostLoopSlot(op, dtype), Info(op).library))
    return;
  // For float16, NumPy uses its SIMD algorithm only on contiguous arrays.
  const auto is_scattered = [](const AbstractValue* value) {
    return value != nullptr &&
           (value->rank() == 0 || value->ir_value->type.layout.packing != ir::Packing::kContiguous);
  };
  if (dtype == DType::kFloat16 &&
      (std::ranges::any_of(operands, is_scattered) || is_scattered(target)))
    core::BailOut(Reason::kMathsOfStridedFloat16);
  ExpectNoNegativeStrides(context, operands, target);
  ExpectSameOrApart(context, operands, target);
}

bool ComplexLoopsUseFma(const Context& context) {
  return !context.policy.needs_exact_bits || PassesTrial("complex_loops_fuse");
}

bool DependsOnFma(const Context& context, const AbstractValues& factors) {
  return std::ranges::none_of(factors, IsRealOrImaginary, &AbstractValue::ir_value) &&
         ComplexLoopsUseFma(context);
}

void ExpectUsualComplexPath(Context& context, const std::string& ufunc, DType dtype,
                            const AbstractValues& operands, const AbstractValue* target) {
  const bool is_modulus = ufunc == "absolute";
  if (!is_modulus &&
      !((ufunc == "multiply" || ufunc == "square") && DependsOnFma(context, operands)))
    return;
  if (is_modulus || dtype == DType::kComplex64) ExpectNoNegativeStrides(context, operands, target);
  ExpectSameOrApart(context, operands, target);
  if (is_modulus) return;
  // For a single element, NumPy takes the usual path only in the simplest calls.
  const int rank = std::max(operands.front()->rank(), operands.back()->rank());
  const bool is_simple = rank > 0 && target == nullptr &&
                         std::ranges::all_of(operands, [&](const AbstractValue* value) {
                           return value->rank() == 0 ||
                                  (value->rank() == rank && (rank == 1 || value->dtype() == dtype));
                         });
  if (is_simple) return;
  ir::Builder& builder = context.builder;
  Value* is_single = builder.Bool(true);
  for (const AbstractValue* value : target != nullptr ? AbstractValues{target} : operands) {
    for (Value* extent : value->shape())
      is_single = builder.And(is_single, builder.Equal(extent, builder.Int(1)));
  }
  ExpectUsually(context, builder.Not(is_single));
}

bool HasOtherBitsInMethods(const std::string& ufunc, DType dtype) {
  if (IsComplex(dtype)) return ufunc == "multiply" || ufunc == "square" || ufunc == "absolute";
  return IsFloat(dtype) && (MathFunctionNamed(ufunc).has_value() || ufunc == "float_power" ||
                            ufunc == "fmin" || ufunc == "fmax");
}

Value* SpecializeExponent(Context& context, Value* exponent) {
  ir::Builder& builder = context.builder;
  const auto constant = [&](double number) { return builder.Float(exponent->dtype(), number); };
  Value* is_special = builder.Bool(false);
  for (const double special : kSpecialExponents)
    is_special = builder.Or(is_special, builder.Equal(exponent, constant(special)));
  if (context.deopt.Speculate(builder.Not(is_special), Reason::kExponentHasExactForm))
    return exponent;
  for (const double special : kSpecialExponents) {
    if (context.path.Decide(builder.Equal(exponent, constant(special)))) return constant(special);
  }
  return exponent;
}

void ExpectUsualPathOfPower(Context& context, Value* exponents, const ir::Axes& order) {
  ir::Builder& builder = context.builder;
  const ir::Type& type = exponents->type;
  const ir::Axes moving = ir::Without(order, type.UnitAxes());
  const auto varies = [&](int axis) { return std::ranges::count(type.layout.order, axis) != 0; };
  if (std::ranges::all_of(moving, varies)) return;
  if (varies(moving.back()) &&
      context.deopt.Speculate(builder.Less(builder.Int(1), type.shape[moving.back()]),
                              Reason::kLastAxisOfPowerHasLength1))
    return;
  const auto map = [&](Op op, const Values& operands) {
    return ir::Map(builder, op, operands, DType::kBool, type.shape, order,
                   context.deopt.FailureExit());
  };
  Value* floats = ir::Map(builder, Op::kCast, {exponents}, DType::kFloat64, type.shape, order,
                          context.deopt.FailureExit());
  Value* is_special = builder.Bool(false);
  for (const double special : kSpecialExponents) {
    is_special = map(
        Op::kOr, {is_special, map(Op::kEqual, {floats, builder.Float(DType::kFloat64, special)})});
  }
  Expect(context,
         builder.Not(ir::Reduce(builder, Op::kMaximum, is_special, ir::AllAxes(type.rank()), false,
                                context.deopt.FailureExit())));
}

}  // namespace stillframe::capture::numpy
