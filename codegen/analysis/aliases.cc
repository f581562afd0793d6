#include "codegen/analysis/aliases.h"

namespace stillframe::ir {

bool IsFresh(const Value* root) {
  const Node* node = root->node;
  return node != nullptr &&
         (IsElementwise(node->op) || node->op == Op::kCallCoreLoop ||
          (Info(node->op).op_class == OpClass::kRead && node->op != Op::kShadow));
}

void ForEachWrite(const Node& node, absl::FunctionRef<void(Value*)> visit) {
  if (node.op == Op::kAssign || node.op == Op::kSetElement) visit(RootOf(node.operands[0]));
  if ((node.op == Op::kHost && !node.keeps_arrays) || node.op == Op::kTape) visit(nullptr);
  for (const Region* region : node.regions) {
    for (const Node* inner : region->nodes) ForEachWrite(*inner, visit);
  }
}

Aliases::Aliases(const Graph& graph) {
  Walk(*graph.body(), [this](const Node* node) {
    const bool passes_on = node->target != nullptr || node->op == Op::kLoop ||
                           node->op == Op::kHost || node->op == Op::kTape ||
                           node->op == Op::kShadow;
    for (Value* operand : node->operands) {
      if (passes_on && operand->is_array()) passed_on_.insert(RootOf(operand));
    }
  });
}

bool Aliases::MayShare(const Value* first, const Value* second) const {
  if (first == second) return true;
  if (IsPrivate(second)) return false;
  return first == nullptr || (!IsPrivate(first) && !(IsFresh(first) && IsFresh(second)));
}

}  // namespace stillframe::ir
