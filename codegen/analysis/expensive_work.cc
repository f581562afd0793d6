#include "codegen/analysis/expensive_work.h"

#include "runtime/tuning.h"

namespace stillframe::ir {

bool IsExpensive(const Node& node) {
  return node.op == Op::kReduce || node.op == Op::kMatmul || node.op == Op::kCallCoreLoop ||
         (node.IsMap() && Info(node.op).cost >= tuning::kLeastExpensiveCost);
}

// The loop of a ufunc from another library than NumPy may have effects.
bool ComputesFromOperands(const Node& node) {
  if (node.op == Op::kCallLoop) return !node.CallsForeignLoop();
  return IsExpensive(node) || IsPure(node.op);
}

}  // namespace stillframe::ir
