#include "codegen/passes/small_arrays/finiteness_checks.h"

#include <algorithm>

#include "codegen/analysis/aliases.h"

namespace stillframe::ir {
namespace {

bool PassesOn(Op op, size_t operand) {
  return op == Op::kAdd || op == Op::kSubtract || op == Op::kMultiply || op == Op::kMultiplyAdd ||
         op == Op::kSqrt || (op == Op::kDivide && operand == 0);
}

}  // namespace

Value* PendingFinitenessChecks::Apply(const Node& node, Op op, const Values& operands,
                                      DType dtype) {
  Value* result = op == Op::kCast ? builder_.Cast(operands[0], dtype)
                  : IsMathFunction(op) && IsFloat(dtype)
                      ? builder_.Pure(op, operands, Type::Scalar(dtype), node.attributes)
                      : builder_.Apply(op, operands);
  if (node.is_quiet || !IsFloat(dtype) || PossibleErrors(op, operands.back()->dtype(), dtype) == 0)
    return result;
  if (values_.empty()) exit_ = node.exit;
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto* passed = std::ranges::find(values_, operands[i]);
    if (passed != values_.end() && PassesOn(op, i)) values_.erase(passed);
  }
  if (std::ranges::count(values_, result) == 0) values_.push_back(result);
  return result;
}

// The test can wait past an exit to the same snapshot, since the interpreter then repeats the work.
void PendingFinitenessChecks::Before(const Node& node) {
  if (values_.empty()) return;
  const bool only_tests =
      node.op == Op::kCheck || node.op == Op::kReportIf || node.op == Op::kReportResult;
  const bool can_wait = node.exit != nullptr ? (only_tests || node.op == Op::kNew) &&
                                                   node.exit->snapshot == exit_->snapshot
                                             : !HasEffect(node.op);
  if (!can_wait) Test();
}

// Deoptimisation discards an array that was made since the snapshot, so writing to one is harmless.
void PendingFinitenessChecks::BeforeWrite(Value* array) {
  const Value* root = RootOf(array);
  if (values_.empty()) return;
  if (!IsFresh(root) || root->node->exit->snapshot != exit_->snapshot) Test();
}

void PendingFinitenessChecks::Test() {
  for (Value*& value : values_) value = builder_.Cast(value, DType::kFloat64);
  for (size_t i = 0; i + 1 < values_.size(); i += 2)
    values_.push_back(builder_.Add(values_[i], values_[i + 1]));
  Exit* exit =
      builder_.graph().NewExit(Reason::kSmallArrayNotFinite, exit_->snapshot, exit_->location);
  exit->original = exit_->id;
  builder_.Check(builder_.Apply(Op::kIsFinite, {values_.back()}), exit);
  values_.clear();
}

}  // namespace stillframe::ir
