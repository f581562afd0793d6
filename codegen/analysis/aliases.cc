#include "codegen/analysis/aliases.h"

namespace stillframe::ir {

bool IsFresh(const Value* root) {
  const Node* node = root->node;
  return node != nullptr &&
         (IsElementwise(node->op) || node->op == Op::kCallCoreLoop ||
          (Info(node->op).op_class == OpClass::kRead && node->op != Op::kShadow));
}

Writes WritesOf(const Node& node) {
  switch (node.op) {
    case Op::kAssign:
    case Op::kSetElement:
      return Writes::kFirstOperand;
    case Op::kHost:
      return node.Get<HostAttributes>().keeps_arrays ? Writes::kNothing : Writes::kAnything;
    case Op::kTape:
    SF_CASES(SF_LOWERED_OPS)
      return Writes::kAnything;
    case Op::kView:
    case Op::kReshape:
    case Op::kRestride:
    case Op::kStride:
    case Op::kOverlaps:
    case Op::kCompress:
    case Op::kCallCoreLoop:
    case Op::kNew:
    case Op::kReduce:
    case Op::kMatmul:
    case Op::kGetElement:
    case Op::kShadow:
    case Op::kCheck:
    case Op::kReportIf:
    case Op::kReportResult:
    case Op::kIsFunction:
    case Op::kArguments:
    case Op::kConsumeFuel:
    case Op::kCheckNoWarning:
    case Op::kPoll:
    case Op::kVectorize:
    case Op::kParallelFor:
    SF_CASES(SF_ELEMENTWISE_OPS)
    SF_CASES(SF_SCALAR_OPS)
    SF_CASES(SF_CONTROL_OPS)
      break;
  }
  return Writes::kNothing;
}

void ForEachWrite(const Node& node, absl::FunctionRef<void(Value*)> visit) {
  if (WritesOf(node) == Writes::kFirstOperand) visit(RootOf(node.operands[0]));
  if (WritesOf(node) == Writes::kAnything) visit(nullptr);
  for (const Region* region : node.regions) {
    for (const Node* inner : region->nodes) ForEachWrite(*inner, visit);
  }
}

ValueSet WrittenRoots(const Graph& graph) {
  ValueSet written;
  for (const Node* node : graph.body()->nodes)
    ForEachWrite(*node, [&](const Value* root) { written.insert(root); });
  return written;
}

Aliases::Aliases(const Graph& graph) {
  Walk(*graph.body(), [this](const Node* node) {
    const bool passes_on = node->target != nullptr || node->op == Op::kLoop ||
                           node->op == Op::kHost || node->op == Op::kTape ||
                           node->op == Op::kShadow;
    for (Value* operand : node->operands) {
      if (passes_on && operand->is_array()) escaping_.insert(RootOf(operand));
    }
  });
}

bool Aliases::MayShare(const Value* first, const Value* second) const {
  if (first == second) return true;
  if (IsPrivate(second)) return false;
  return first == nullptr || (!IsPrivate(first) && !(IsFresh(first) && IsFresh(second)));
}

}  // namespace stillframe::ir
