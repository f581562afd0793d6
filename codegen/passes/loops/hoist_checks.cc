#include "codegen/passes/loops/hoist_checks.h"

#include <algorithm>

#include "codegen/passes/loops/preheader.h"

namespace stillframe::ir {
namespace {

// If the value is a cast to uint64, or such a constant, this is its signed original, or else null.
Value* Signed(Builder& builder, const Value* value) {
  if (value->dtype() != DType::kUInt64) return nullptr;
  if (value->is_constant()) return builder.Int(value->bits);
  const Node* cast = value->node;
  return cast != nullptr && cast->op == Op::kCast ? cast->operands[0] : nullptr;
}

// A loop that can be left early may never be meant to reach its last iteration, so its extreme
// indices say nothing.
bool MaySpeculate(const CountedLoop& counted) {
  bool may = counted.poll != nullptr && counted.poll->Get<PollAttributes>().may_speculate &&
             !counted.BreaksOut();
  Walk(*counted.body(), [&](const Node* node) {
    may &= node->op != Op::kExit || node->exit->kind != ExitKind::kReturn;
  });
  return may;
}

class Hoister {
 public:
  Hoister(Graph& graph, const CountedLoop& counted)
      : graph_(graph), counted_(counted), before_(graph, counted), builder_(before_.builder) {}

  void Run() {
    if (before_.iterations() == nullptr) return;
    Visit(*counted_.body());
    if (!has_hoisted_ || before_.condition()->Is(1)) return;
    const Exit& poll = *counted_.poll->exit;
    Node* check = graph_.NewNode(Op::kCheck);
    check->operands = {before_.condition()};
    check->location = counted_.loop->location;
    check->exit = graph_.NewExit(Reason::kHoistedChecksMayFail, poll.snapshot, poll.location);
    check->exit->original = poll.id;
    std::vector<Node*> nodes = counted_.body()->nodes;
    nodes.insert(nodes.begin(), check);
    counted_.body()->SetNodes(nodes);
  }

 private:
  // Hoists only from the nodes that run on every iteration.
  void Visit(Region& region) {
    std::vector<Node*> kept;
    bool is_certain = true;
    for (Node* node : region.nodes) {
      if (is_certain && node->op == Op::kCheck && Hoist(node->operands[0])) {
        has_hoisted_ = true;
        continue;
      }
      kept.push_back(node);
      if (!is_certain) continue;
      if (Value* index = WrappedIndex(*node)) {
        AssumeNotNegative(*node, index);
      } else if (node->op == Op::kBlock) {
        Visit(*node->regions[0]);
        is_certain = IsClosed(*node);
      } else if (const std::optional<CountedLoop> inner = CountedLoop::Of(node)) {
        if (MaySpeculate(*inner) && before_.Enter(*inner)) Visit(*inner->body());
      }
    }
    region.SetNodes(kept);
  }

  // A condition that is already known to be false is not assumed. The program means it that way, as
  // when `a[i - 1]` wraps round at `i == 0`.
  bool Require(Value* holds) {
    if (!holds->Is(0)) before_.Require(holds);
    return !holds->Is(0);
  }

  void AssumeNotNegative(Node& wrap, Value* index) {
    if (before_.Invariant(index) != nullptr) return;
    const std::optional<Preheader::Bounds> bounds = before_.BoundsOf(index);
    if (!bounds.has_value() || !Require(builder_.LessEqual(builder_.Int(0), bounds->low))) return;
    wrap.Become(Op::kAssume, {index});
    wrap.attributes = AssumeAttributes{0, INT64_MAX};
    wrap.result()->range = {0, INT64_MAX};
    has_hoisted_ = true;
  }

  bool Hoist(Value* condition) {
    if (Value* invariant = before_.Invariant(condition)) return Require(invariant);
    const Node* node = condition->node;
    if (node == nullptr) return false;
    if (node->op == Op::kLess) return HoistBounds(*node);
    return node->op == Op::kInvert && node->operands[0]->node != nullptr &&
           HoistOverflow(*node->operands[0]->node);
  }

  bool HoistBounds(const Node& less) {
    Value* index = Signed(builder_, less.operands[0]);
    Value* extent = Signed(builder_, less.operands[1]);
    if (index == nullptr || extent == nullptr || extent->dtype() != DType::kInt64) return false;
    extent = before_.Invariant(extent);
    const std::optional<Preheader::Bounds> bounds = before_.BoundsOf(index);
    return extent != nullptr && bounds.has_value() &&
           Require(builder_.And(builder_.LessEqual(builder_.Int(0), bounds->low),
                                builder_.Less(bounds->high, extent)));
  }

  bool HoistOverflow(const Node& wraps) {
    if (wraps.op != Op::kAddWraps && wraps.op != Op::kSubtractWraps &&
        wraps.op != Op::kMultiplyWraps)
      return false;
    const std::optional<Preheader::Bounds> left = before_.BoundsOf(wraps.operands[0]);
    const std::optional<Preheader::Bounds> right = before_.BoundsOf(wraps.operands[1]);
    if (!left.has_value() || !right.has_value()) return false;
    Op op = Op::kMultiply;
    if (wraps.op != Op::kMultiplyWraps) op = wraps.op == Op::kAddWraps ? Op::kAdd : Op::kSubtract;
    before_.Combine(op, *left, *right);
    return true;
  }

  Graph& graph_;
  const CountedLoop& counted_;
  Preheader before_;
  Builder& builder_;
  bool has_hoisted_ = false;
};

}  // namespace

void HoistChecks(Graph& graph) {
  std::vector<Node*> loops;
  Walk(*graph.body(), [&](Node* node) {
    if (node->op == Op::kLoop) loops.push_back(node);
  });
  for (Node* loop : loops) {
    const std::optional<CountedLoop> counted = CountedLoop::Of(loop);
    if (counted.has_value() && MaySpeculate(*counted)) Hoister(graph, *counted).Run();
  }
}

}  // namespace stillframe::ir
