// Reads the elementwise operations, reductions and products of a package's graph. See reader.h.
#include <algorithm>

#include "codegen/ir/editing.h"
#include "codegen/serialize/reader.h"
#include "codegen/transforms/autodiff/activity.h"
#include "runtime/math/functions.h"

namespace stillframe::serialize {
namespace {

struct MathFunction {
  std::string_view name;
  size_t arity;
  std::string_view dtypes;
};

#define SF_UNARY_ROW(name) MathFunction{#name, 1, "f32 f64"},
#define SF_BINARY_ROW(name) MathFunction{#name, 2, "f32 f64"},
constexpr std::array kMathFunctions = {SF_UNARY_LIBM_FUNCTIONS(SF_UNARY_ROW)
                                           SF_BINARY_LIBM_FUNCTIONS(SF_BINARY_ROW)
                                               MathFunction{"tgamma", 1, "f64"},
                                       MathFunction{"lgamma", 1, "f64"},
                                       MathFunction{"norm", 3, "f64"},
                                       MathFunction{"ldexp", 2, "f64"},
                                       MathFunction{"isqrt", 1, "i64"},
                                       MathFunction{"factorial", 1, "i64"},
                                       MathFunction{"gcd", 2, "i64"},
                                       MathFunction{"lcm", 2, "i64"},
                                       MathFunction{"comb", 2, "i64"}};

bool Takes(const Arithmetic& arithmetic, DType dtype) {
  return arithmetic.kinds.find(Info(dtype).kind) != std::string_view::npos;
}

DType DTypeOfResult(Op op, DType operand, DType declared) {
  if (op == Op::kCast) return declared;
  if (op == Op::kComplex) return ComplexOf(operand);
  const ir::OpClass kind = Info(op).op_class;
  if (kind == ir::OpClass::kPredicate || kind == ir::OpClass::kPure) return DType::kBool;
  return op == Op::kSelect ? operand : PartOf(operand);
}

ir::AxisSet SetOf(const ir::Axes& axes) {
  ir::AxisSet set = 0;
  for (const int axis : axes) set |= ir::AxisBit(axis);
  return set;
}

}  // namespace

Value* Reader::Elementwise(Op op, const Json& node, const Values& operands) {
  const ir::Type type = PackedType(node, ShapeOf(node));
  for (const Value* operand : operands) CheckShape(operand, type.shape);
  return ir::Map(builder_, op, operands, type.dtype, type.shape, type.layout.order, MemoryExit());
}

Value* Reader::ReadArithmetic(const Arithmetic& arithmetic, const Json& node,
                              const Values& operands) {
  const Op op = arithmetic.op;
  const std::string name = "`" + std::string(arithmetic.name) + "`";
  Require(std::ssize(operands) == Info(op).arity, name + " has the wrong number of operands");
  const DType dtype = operands.back()->dtype();
  const bool is_map = node.contains("shape");
  bool fits = Takes(arithmetic, dtype) &&
              DTypeOfResult(op, dtype, DTypeOf(node)) == DTypeOf(node) &&
              (IsElementwise(op) || !is_map) && (op != Op::kComplex || dtype != DType::kFloat16) &&
              (op != Op::kPowerWraps || dtype == DType::kInt64);
  for (size_t i = 0; i < operands.size(); ++i)
    fits &= operands[i]->dtype() == (op == Op::kSelect && i == 0 ? DType::kBool : dtype) &&
            (is_map || !operands[i]->is_array());
  Require(fits, name + " has operands of the wrong type");
  const bool stops_gradient = op == Op::kCast && node.value("stops_gradient", false);
  if (!is_map && stops_gradient) return ir::StopGradient(builder_, operands[0], nullptr);
  if (is_map) {
    Value* result = Elementwise(op, node, operands);
    if (stops_gradient) result->node->attributes = ir::CastAttributes{ir::CastRole::kStopGradient};
    return result;
  }
  if (op == Op::kCast)
    return dtype == DTypeOf(node) ? Opaque(builder_, operands[0])
                                  : builder_.Cast(operands[0], DTypeOf(node));
  if (op == Op::kSelect && node.value("random", false))
    return builder_.UnpredictableSelect(operands[0], operands[1], operands[2]);
  return builder_.Apply(op, operands);
}

Value* Reader::ReadMath(const Json& node, const Values& operands) {
  const std::string& name = TextOf(node.at("function"));
  const auto* function = std::ranges::find(kMathFunctions, name, &MathFunction::name);
  const ir::Type type = ir::Type::Scalar(DTypeOf(node));
  Require(function != kMathFunctions.end() && operands.size() == function->arity &&
              function->dtypes.find(Info(type.dtype).name) != std::string_view::npos &&
              std::ranges::all_of(operands,
                                  [&](const Value* operand) { return operand->type == type; }),
          "there is no function `" + name + "` of these operands");
  return builder_.Pure(Op::kCallMath, operands, type, ir::MathCallAttributes{name});
}

Value* Reader::ReadAssume(const Json& node, const Values& operands) {
  Require(operands.size() == 1 && !operands[0]->is_array(), "`assume` takes a number");
  if (!surroundings_.is_trusted) return operands[0];
  const Json& range = node.at("range");
  return builder_.Assume(operands[0], {IntegerOf(range.at(0)), IntegerOf(range.at(1))});
}

Value* Reader::ReadArange(const Json& node, const Values& operands) {
  RequireOperands(operands, 0, 1);
  Require(ListAt(node, "shape").size() == 1 && DTypeOf(node) == DType::kInt64,
          "`arange` gives a vector of int64");
  return Elementwise(Op::kCount, node, operands);
}

Value* Reader::ReadReduce(const Json& node, const Values& operands) {
  RequireOperands(operands, 1, 0);
  Value* source = operands[0];
  const int rank = source->type.rank();
  constexpr std::array kCombining = {Op::kAdd, Op::kMultiply, Op::kMinimum, Op::kMaximum,
                                     Op::kAnd, Op::kOr,       Op::kXor};
  const auto* by = std::ranges::find(kArithmetic, TextOf(node.at("by")), &Arithmetic::name);
  Require(by != kArithmetic.end() && std::ranges::count(kCombining, by->op) != 0 &&
              (Takes(*by, source->dtype()) || by->op == Op::kAdd),
          "there is no such reduction");
  const ir::AxisSet axes = SetOf(AxesAt(node, "axes", rank));
  const bool keeps_axes = node.contains("shape") && std::ssize(ListAt(node, "shape")) == rank;
  Value* result = ir::Reduce(builder_, by->op, source, axes, keeps_axes, MemoryExit());
  auto& reduction = result->node->Get<ir::ReduceAttributes>();
  reduction.regroups = node.value("regroups", false) && !source->type.layout.order.empty();
  reduction.dot = static_cast<runtime::DotKind>(IndexAmong(kDots, node.value("dot", "none")));
  reduction.sum_order =
      static_cast<runtime::SumOrder>(IndexAmong(kSumOrders, node.value("summation", "any")));
  Require(!node.contains("summation") || (by->op == Op::kAdd && IsInexact(source->dtype()) &&
                                          source->dtype() != DType::kFloat16),
          "only a sum of floats has an order");
  Require((reduction.sum_order != runtime::SumOrder::kInLanes &&
           reduction.sum_order != runtime::SumOrder::kSequential) ||
              IsFloat(source->dtype()),
          "only a real sum has that order");
  Require(!node.contains("dot") || (rank == 1 && !result->is_array() && by->op == Op::kAdd),
          "a dot product is a sum of one axis");
  return result;
}

Value* Reader::ReadMatmul(const Json& node, const Values& operands) {
  RequireOperands(operands, 2, 0);
  const ir::Type& left = operands[0]->type;
  const int rank = left.rank();
  Require(rank >= 2 && operands[1]->type.rank() == rank && operands[1]->dtype() == left.dtype,
          "`matmul` has operands of the wrong type");
  Values shape = left.shape;
  shape.end()[-2] = left.shape.back();
  shape.back() = operands[1]->type.shape.back();
  CheckShape(operands[1], shape);
  const ir::Axes dropped = AxesAt(node, "axes", rank);
  for (const int axis : dropped)
    Require(axis >= rank - 2 && operands[axis - rank + 2]->type.shape[axis]->Is(1),
            "`matmul` drops an axis that is not of length 1");
  const auto dot = static_cast<runtime::DotKind>(IndexAmong(kDots, node.value("dot", "none")));
  Require(dot != runtime::DotKind::kOfCopies ||
              (rank == 2 && IsInexact(left.dtype) && left.dtype != DType::kFloat16),
          "only a product of two matrices for BLAS has copies");
  Value* product = ir::Matmul(builder_, operands[0], operands[1], SetOf(dropped), MemoryExit());
  product->node->Get<ir::MatmulAttributes>().dot = dot;
  return product;
}

}  // namespace stillframe::serialize
