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
    if (graph.is_for_npu || graph.IsFastMath(node->location)) {
      node->dot = runtime::DotKind::kNone;
      node->sum_order = runtime::SumOrder::kAny;
    }
    if (node->op != Op::kReduce || node->dot == runtime::DotKind::kNone || !IsRealDot(*node))
      return;
    Node& terms = *node->operands[0]->node;
    terms.is_repeated = true;
    node->op = Op::kMatmul;
    node->operands = terms.operands;
    node->attributes = {0};
    node->sum_order = runtime::SumOrder::kAny;
  });
}

}  // namespace stillframe::ir
