#include "codegen/passes/loops/preheader.h"

namespace stillframe::ir {
namespace {

// A longer range is clamped to this, since no loop could run that far.
constexpr int64_t kLongestRange = int64_t{1} << 62;

}  // namespace

Preheader::Preheader(Graph& graph, const CountedLoop& counted)
    : builder(&graph), counted_(counted), condition_(builder.Bool(true)) {
  counted.loop->parent->nodes.pop_back();
  builder.SetRegion(counted.loop->parent);
  builder.SetLocation(counted.loop->location);
  iterations_ = CountIterations(counted);
}

Preheader::~Preheader() { counted_.loop->parent->Append(counted_.loop); }

Value* Preheader::Invariant(Value* value) {
  if (!counted_.Defines(value)) return value;
  if (const auto known = invariants_.find(value); known != invariants_.end()) return known->second;
  const Node* node = value->node;
  const auto copy = [&]() -> Value* {
    if (node == nullptr || value->is_array() || IsInexact(value->dtype()) || !IsPure(node->op) ||
        node->op == Op::kCallMath)
      return nullptr;
    Values operands;
    for (Value* operand : node->operands) {
      if (operands.emplace_back(Invariant(operand)) == nullptr) return nullptr;
    }
    // An assumption inside the loop need not hold before it.
    if (node->op == Op::kAssume) return operands[0];
    if (node->op == Op::kCast) return builder.Cast(operands[0], value->dtype());
    if (operands[0]->is_array())
      return builder.Pure(node->op, operands, value->type, node->attributes);
    return builder.Apply(node->op, operands);
  };
  Value* copied = copy();
  return invariants_[value] = copied;
}

Value* Preheader::CountIterations(const CountedLoop& counted) {
  Value* from = Invariant(counted.loop->operands[counted.counter]);
  Value* to = Invariant(counted.bound);
  if (from == nullptr || to == nullptr) return nullptr;
  const int64_t step = *counted.steps[counted.counter];
  if (step < 0) std::swap(from, to);
  to = builder.Maximum(from, to);
  Value* longest = builder.Int(kLongestRange);
  Value* length = builder.Select(builder.Apply(Op::kSubtractWraps, {to, from}), longest,
                                 builder.Minimum(builder.Subtract(to, from), longest));
  length = builder.Assume(length, {0, kLongestRange});
  Value* iterations = builder.Apply(
      Op::kFloorDivide,
      {builder.Add(length, builder.Int(std::abs(step) - 1)), builder.Int(std::abs(step))});
  for (size_t i = 0; i < counted.steps.size(); ++i) {
    Value* first = counted.steps[i].has_value() ? Invariant(counted.loop->operands[i]) : nullptr;
    if (first == nullptr) continue;
    Value* last = Checked(Op::kAdd, first,
                          Checked(Op::kMultiply, builder.Subtract(iterations, builder.Int(1)),
                                  builder.Int(*counted.steps[i])));
    bounds_[counted.parameters()[i]] =
        *counted.steps[i] >= 0 ? Bounds{first, last} : Bounds{last, first};
  }
  return iterations;
}

Value* Preheader::Checked(Op op, Value* left, Value* right) {
  Op wraps = Op::kMultiplyWraps;
  if (op != Op::kMultiply) wraps = op == Op::kAdd ? Op::kAddWraps : Op::kSubtractWraps;
  if (!right->Is(op == Op::kMultiply ? 1 : 0))
    Require(builder.Not(builder.Apply(wraps, {left, right})));
  return builder.Apply(op, {left, right});
}

Preheader::Bounds Preheader::Combine(Op op, const Bounds& left, const Bounds& right) {
  if (op == Op::kAdd) return {Checked(op, left.low, right.low), Checked(op, left.high, right.high)};
  if (op == Op::kSubtract)
    return {Checked(op, left.low, right.high), Checked(op, left.high, right.low)};
  Value* first = Checked(op, left.low, right.low);
  Bounds product = {first, first};
  for (Value* one : {left.low, left.high}) {
    for (Value* other : {right.low, right.high}) {
      Value* corner = Checked(op, one, other);
      product = {builder.Minimum(product.low, corner), builder.Maximum(product.high, corner)};
    }
  }
  return product;
}

std::optional<Preheader::Bounds> Preheader::BoundsOfResult(const Node& node) {
  const Op op = node.op;
  if (op == Op::kAssume) return BoundsOf(node.operands[0]);
  if (Info(op).op_class != OpClass::kUfunc || node.operands.size() != 2) return std::nullopt;
  const std::optional<Bounds> right = BoundsOf(node.operands[1]);
  if (!right.has_value()) return std::nullopt;
  if (op == Op::kRemainder) {
    Require(builder.Less(builder.Int(0), right->low));
    return Bounds{builder.Int(0), builder.Subtract(right->high, builder.Int(1))};
  }
  const std::optional<Bounds> left = BoundsOf(node.operands[0]);
  if (!left.has_value()) return std::nullopt;
  if (op == Op::kAdd || op == Op::kSubtract || op == Op::kMultiply)
    return Combine(op, *left, *right);
  const bool divides = (op == Op::kFloorDivide || op == Op::kRightShift) &&
                       node.operands[1]->is_constant() && node.operands[1]->bits > 0;
  if (!divides && op != Op::kMinimum && op != Op::kMaximum) return std::nullopt;
  return Bounds{builder.Apply(op, {left->low, right->low}),
                builder.Apply(op, {left->high, right->high})};
}

std::optional<Preheader::Bounds> Preheader::BoundsOf(Value* value) {
  if (value->type != Type::Scalar(DType::kInt64)) return std::nullopt;
  if (Value* invariant = Invariant(value)) return Bounds{invariant, invariant};
  if (const auto known = bounds_.find(value); known != bounds_.end()) return known->second;
  if (value->node == nullptr) return std::nullopt;
  const std::optional<Bounds> bounds = BoundsOfResult(*value->node);
  return bounds_[value] = bounds;
}

}  // namespace stillframe::ir
