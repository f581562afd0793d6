#include "codegen/passes/choose_math.h"

#include <bit>

namespace stillframe::ir {

void ApproximateMath(const std::vector<Node*>& nodes) {
  for (Node* node : nodes) {
    if (node->UsesHostLoop()) node->Get<MathAttributes>().is_approximate = true;
    for (const Region* region : node->regions) ApproximateMath(region->nodes);
  }
}

void ChooseMath(Graph& graph) {
  if (graph.is_for_npu || !graph.has_host_loops) return ApproximateMath(graph.body()->nodes);
  // The host has one loop for all powers, so an exact cube or fourth power becomes a `kPower`.
  Walk(*graph.body(), [&](Node* node) {
    if (node->UsesHostLoop() && graph.IsFastMath(node->location))
      node->Get<MathAttributes>().is_approximate = true;
    if (!node->UsesHostLoop() || IsUfunc(node->op)) return;
    const double exponent = node->op == Op::kCube ? 3 : 4;
    node->Become(Op::kPower, node->operands);
    node->operands.push_back(
        graph.Constant(node->result()->dtype(), std::bit_cast<int64_t>(exponent)));
  });
}

}  // namespace stillframe::ir
