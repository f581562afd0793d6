#include "codegen/passes/fast_math.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "codegen/analysis/counted_loop.h"
#include "codegen/ir/arrays.h"

namespace stillframe::ir {
namespace {

bool IsPlainFloat(const Value* value) {
  return value->dtype() == DType::kFloat32 || value->dtype() == DType::kFloat64;
}

class FastMathRewriter {
 public:
  explicit FastMathRewriter(Graph& graph) : builder_(&graph) {
    Walk(*graph.body(), [this](const Node* node) {
      if (node->op != Op::kReportResult)
        ForEachUse(*node, [this](const Value* value) { ++uses_[value]; });
    });
  }

  void Visit(Region& region, const Region* loop) {
    for (Node* node : std::exchange(region.nodes, {})) {
      const bool is_fast_math = builder_.graph().IsFastMath(node->location);
      if (is_fast_math && node->op == Op::kReportResult) continue;
      builder_.SetRegion(&region);
      builder_.SetLocation(node->location);
      if (is_fast_math && node->results.size() == 1 && IsPlainFloat(node->result()))
        Rewrite(*node, loop);
      region.Append(node);
      for (Region* inner : node->regions) Visit(*inner, node->op == Op::kLoop ? inner : loop);
    }
  }

 private:
  void Rewrite(Node& node, const Region* loop) {
    if (node.op == Op::kCallMath && !node.IsSimplePower()) return Inline(node);
    if (node.op == Op::kDivide) return UseReciprocal(node, loop);
    // Scalars are not contracted. That would add to the latency of each term of a running sum, and
    // the vectoriser could no longer regroup it.
    if ((node.op == Op::kAdd || node.op == Op::kSubtract) && node.IsMap()) Contract(node);
  }

  static void Inline(Node& call) {
    const auto* known = std::ranges::find_if(kOps, [&](const OpInfo& info) {
      return info.library == call.Get<MathCallAttributes>().function &&
             std::cmp_equal(info.arity, call.operands.size());
    });
    // C's `remainder` is not the same function as NumPy's.
    if (known == kOps.end() || known->op == Op::kRemainder) return;
    call.Become(known->op, call.operands);
  }

  void UseReciprocal(Node& division, const Region* loop) {
    Value* divisor = division.operands[1];
    const bool is_reused = division.IsMap() || divisor->is_constant() ||
                           (loop != nullptr && !Encloses(loop, DefiningRegion(divisor)));
    if (divisor->is_array() || !is_reused) return;
    division.Become(Op::kMultiply, division.operands);
    division.operands[1] =
        builder_.Apply(Op::kDivide, {builder_.Float(divisor->dtype(), 1), divisor});
    division.is_quiet = true;
  }

  Value* Negated(Value* value, const Node& user) {
    if (!value->is_array()) return builder_.Apply(Op::kNegative, {value});
    return Map(builder_, Op::kNegative, {value}, value->dtype(), value->type.shape,
               ResultOrder(value->type.rank(), Values{value}), user.exit);
  }

  void Contract(Node& sum) {
    for (const int side : {1, 0}) {
      const Node* product = sum.operands[side]->node;
      if (product == nullptr || product->op != Op::kMultiply || !product->IsMap() ||
          !builder_.graph().IsFastMath(product->location) || uses_[product->result()] != 1 ||
          product->exit->snapshot != sum.exit->snapshot)
        continue;
      Values operands = {product->operands[0], product->operands[1], sum.operands[1 - side]};
      if (sum.op == Op::kSubtract)
        operands[side == 1 ? 0 : 2] = Negated(operands[side == 1 ? 0 : 2], sum);
      if (sum.label.empty()) sum.label = Info(sum.op).name;
      sum.Become(Op::kMultiplyAdd, operands);
      return;
    }
  }

  Builder builder_;
  absl::flat_hash_map<const Value*, int> uses_;
};

}  // namespace

void ApplyFastMath(Graph& graph) { FastMathRewriter(graph).Visit(*graph.body(), nullptr); }

}  // namespace stillframe::ir
