#include "frame_eval/capture/numpy/zeros.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "frame_eval/capture/numpy/arguments.h"
#include "runtime/tuning.h"

namespace stillframe::capture::numpy {
namespace {

// The answer is conservative. In particular, an array that was made before the snapshot `now` may
// have been overwritten since.
bool MayHoldMinusZero(const Value* value, const ir::Snapshot* now, int depth = 0) {
  if (!IsInexact(value->dtype())) return false;
  if (value->is_constant()) return value->AsDouble() == 0 && std::signbit(value->AsDouble());
  const ir::Node* node = value->node;
  if (node == nullptr || depth == tuning::kDeepestSearchForNegativeZero ||
      (node->exit != nullptr && node->exit->snapshot != now))
    return true;
  const auto may_come_from = [&](const Value* operand) {
    return MayHoldMinusZero(operand, now, depth + 1);
  };
  switch (node->op) {
    case Op::kAbsolute:
    case Op::kExp:
    case Op::kHypot:
      return false;
    case Op::kMultiply:
      return node->operands[0] != node->operands[1];
    case Op::kAdd:
      return std::ranges::all_of(node->operands, may_come_from);
    case Op::kReduce:
      return node->Get<ir::ReduceAttributes>().combine != Op::kAdd;
    case Op::kSubtract:
    case Op::kSqrt:
    case Op::kView:
      return may_come_from(node->operands[0]);
    default:
      return true;
  }
}

double SmallestNumber(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1p-24;
  return dtype == DType::kFloat32 ? std::numeric_limits<float>::denorm_min()
                                  : std::numeric_limits<double>::denorm_min();
}

}  // namespace

void ExpectNoOppositeZeros(Expression& expression, const Values& operands) {
  Context& context = expression.context();
  const ir::Snapshot* now = context.deopt.FailureExit()->snapshot;
  if (std::ranges::none_of(operands, [&](const Value* x) { return MayHoldMinusZero(x, now); }) ||
      std::ranges::any_of(operands,
                          [](const Value* x) { return x->is_constant() && x->AsDouble() != 0; }))
    return;
  const Nd first(context, operands[0]);
  const Nd second(context, operands[1]);
  const Nd signs_differ =
      Apply("not_equal", {Apply("signbit", {first}), Apply("signbit", {second})});
  ExpectUsually(context, context.builder.Not(Any(Equal(first, second) & signs_differ)));
}

// Each -0.0 is replaced by a marker, the nearest number to zero that wins against both zeros. There
// can have been a tie only if the marker is the result.
Nd Extremum(Op combine, const Nd& source, ir::AxisSet axes, bool keeps_axes, bool skips_nan) {
  Context& context = source.context();
  const ir::Axes moving = ir::Without(source.order(), source.value()->type.UnitAxes());
  if (!context.policy.calls_host_for_exact_bits || moving.empty() ||
      !(skips_nan || ir::Contains(axes, moving.back())) ||
      !MayHoldMinusZero(source.value(), context.deopt.FailureExit()->snapshot))
    return Reduce(combine, source, axes, keeps_axes);
  const DType dtype = source.dtype();
  const Nd marker(context, context.builder.Float(
                               dtype, (combine == Op::kMaximum ? 1 : -1) * SmallestNumber(dtype)));
  const Nd marked = Where(Equal(source, 0) & Apply("signbit", {source}), marker, source);
  const Nd result = Reduce(combine, marked, axes, keeps_axes);
  Value* has_no_tie = context.builder.Not(Any(Equal(result, marker)));
  ExpectUsually(context, has_no_tie);
  const std::vector<ir::Node*>& nodes = context.builder.region()->nodes;
  if (result.rank() > 0 && !nodes.empty() && nodes.back()->op == Op::kCheck &&
      nodes.back()->operands[0] == has_no_tie)
    nodes.back()->attributes = ir::CheckAttributes{.can_wait = true};
  return result;
}

}  // namespace stillframe::capture::numpy
