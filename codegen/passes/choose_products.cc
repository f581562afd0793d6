#include "codegen/passes/choose_products.h"

#include <algorithm>

namespace stillframe::ir {
namespace {

bool IsRealDot(const Node& sum) {
  const Node* terms = sum.operands[0]->node;
  const DType dtype = sum.result()->dtype();
  return terms != nullptr && terms->op == Op::kMultiply &&
         std::ranges::all_of(terms->operands, &Value::is_array) &&
         (dtype == DType::kFloat32 || dtype == DType::kFloat64);
}

}  // namespace

void ChooseProducts(Graph& graph) {
  Walk(*graph.body(), [&](Node* node) {
    const bool takes_any_order = graph.is_for_npu || graph.IsFastMath(node->location);
    if (auto* product = node->Find<MatmulAttributes>(); product != nullptr && takes_any_order)
      product->dot = runtime::DotKind::kNone;
    auto* sum = node->Find<ReduceAttributes>();
    if (sum == nullptr) return;
    if (takes_any_order) {
      sum->dot = runtime::DotKind::kNone;
      sum->sum_order = runtime::SumOrder::kAny;
    }
    const runtime::DotKind dot = sum->dot;
    if (dot == runtime::DotKind::kNone || !IsRealDot(*node)) return;
    Node& terms = *node->operands[0]->node;
    terms.is_repeated = true;
    node->Become(Op::kMatmul, terms.operands);
    node->attributes = MatmulAttributes{.dot = dot};
  });
}

}  // namespace stillframe::ir
