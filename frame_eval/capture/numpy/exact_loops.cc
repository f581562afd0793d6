#include "frame_eval/capture/numpy/exact_loops.h"

#include <algorithm>
#include <ranges>

#include "codegen/analysis/aliases.h"
#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/arguments.h"
#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/support/trials.h"
#include "runtime/math/host_math.h"

namespace stillframe::numpy {
namespace {

// It goes by the steps of views, since to ask for a stride would have a fused array stored.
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

void ExpectForwards(Tracer& tracer, Terms arrays, const Term* target) {
  if (target != nullptr) arrays.push_back(target);
  for (const Term* term : arrays) {
    if (term->rank() > 0) Expect(tracer, HasNoNegativeStride(tracer.builder, term->value));
  }
}

void ExpectSameOrApart(Tracer& tracer, const Terms& operands, const Term* target) {
  ir::Builder& builder = tracer.builder;
  for (const Term* term : operands) {
    if (target == nullptr || !target->is_array() || term->rank() == 0 ||
        term->value == target->value || AreApart(term->value, target->value))
      continue;
    Expect(tracer, builder.Not(builder.Pure(Op::kOverlaps, {term->value, target->value},
                                            ir::Type::Scalar(DType::kBool))));
  }
}

// Whether a part of the number is known to be zero.
bool IsOnAxis(const Value* number) {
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

void ExpectUsualPath(Tracer& tracer, Op op, DType dtype, const Terms& operands,
                     const Term* target) {
  if (!ProvideMathLoops()) trace::Unsupported("a maths function of this NumPy");
  if (dtype == DType::kFloat64 &&
      runtime::CallsCLibrary(ir::HostLoopSlot(op, dtype), Info(op).library))
    return;
  // Only contiguous arrays of float16 are done in vectors.
  const auto is_scattered = [](const Term* term) {
    return term != nullptr &&
           (term->rank() == 0 || term->value->type.layout.packing != ir::Packing::kContiguous);
  };
  if (dtype == DType::kFloat16 &&
      (std::ranges::any_of(operands, is_scattered) || is_scattered(target)))
    trace::Unsupported("a maths function of float16 that is not a contiguous array");
  ExpectForwards(tracer, operands, target);
  ExpectSameOrApart(tracer, operands, target);
}

bool LoopsFuse(const Tracer& tracer) {
  return !tracer.NeedsExactBits() || PassesTrial("complex_loops_fuse");
}

bool DependsOnFusing(const Tracer& tracer, const Terms& factors) {
  return std::ranges::none_of(factors, IsOnAxis, &Term::value) && LoopsFuse(tracer);
}

void ExpectUsualComplexPath(Tracer& tracer, const std::string& ufunc, DType dtype,
                            const Terms& operands, const Term* target) {
  const bool is_modulus = ufunc == "absolute";
  if (!is_modulus &&
      !((ufunc == "multiply" || ufunc == "square") && DependsOnFusing(tracer, operands)))
    return;
  if (is_modulus || dtype == DType::kComplex64) ExpectForwards(tracer, operands, target);
  ExpectSameOrApart(tracer, operands, target);
  if (is_modulus) return;
  // A single element gets the first method only in the simplest calls.
  const int rank = std::max(operands.front()->rank(), operands.back()->rank());
  const bool is_simple =
      rank > 0 && target == nullptr && std::ranges::all_of(operands, [&](const Term* term) {
        return term->rank() == 0 || (term->rank() == rank && (rank == 1 || term->dtype() == dtype));
      });
  if (is_simple) return;
  ir::Builder& builder = tracer.builder;
  Value* is_single = builder.Bool(true);
  for (const Term* term : target != nullptr ? Terms{target} : operands) {
    for (Value* extent : term->shape())
      is_single = builder.And(is_single, builder.Equal(extent, builder.Int(1)));
  }
  ExpectUsually(tracer, builder.Not(is_single));
}

bool HasOtherBitsInMethods(const std::string& ufunc, DType dtype) {
  if (IsComplex(dtype)) return ufunc == "multiply" || ufunc == "square" || ufunc == "absolute";
  return IsFloat(dtype) && (MathFunctionNamed(ufunc).has_value() || ufunc == "float_power" ||
                            ufunc == "fmin" || ufunc == "fmax");
}

Value* FixIfSpecial(Tracer& tracer, Value* exponent) {
  ir::Builder& builder = tracer.builder;
  const auto constant = [&](double number) { return builder.Float(exponent->dtype(), number); };
  Value* is_special = builder.Bool(false);
  for (const double special : kSpecialExponents)
    is_special = builder.Or(is_special, builder.Equal(exponent, constant(special)));
  if (tracer.Speculate(builder.Not(is_special), "an exponent has an exact form")) return exponent;
  for (const double special : kSpecialExponents) {
    if (tracer.Decide(builder.Equal(exponent, constant(special)))) return constant(special);
  }
  return exponent;
}

void ExpectUsualPathOfPower(Tracer& tracer, Value* exponents, const ir::Axes& order) {
  ir::Builder& builder = tracer.builder;
  const ir::Type& type = exponents->type;
  const ir::Axes moving = ir::Without(order, type.UnitAxes());
  const auto varies = [&](int axis) { return std::ranges::count(type.layout.order, axis) != 0; };
  if (std::ranges::all_of(moving, varies)) return;
  if (varies(moving.back()) &&
      tracer.Speculate(builder.Less(builder.Int(1), type.shape[moving.back()]),
                       "the last axis of a power has length 1"))
    return;
  const auto map = [&](Op op, const Values& operands) {
    return ir::Map(builder, op, operands, DType::kBool, type.shape, order, tracer.FailureExit());
  };
  Value* floats = ir::Map(builder, Op::kCast, {exponents}, DType::kFloat64, type.shape, order,
                          tracer.FailureExit());
  Value* is_special = builder.Bool(false);
  for (const double special : kSpecialExponents) {
    is_special = map(
        Op::kOr, {is_special, map(Op::kEqual, {floats, builder.Float(DType::kFloat64, special)})});
  }
  Expect(tracer, builder.Not(ir::Reduce(builder, Op::kMaximum, is_special, ir::AllAxes(type.rank()),
                                        false, tracer.FailureExit())));
}

}  // namespace stillframe::numpy
