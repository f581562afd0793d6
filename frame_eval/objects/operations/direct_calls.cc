#include "frame_eval/objects/operations/direct_calls.h"

#include <algorithm>

namespace stillframe::objects {
namespace {

bool NeedsRunOfItsOwn(const ir::Node& node, const std::vector<Operation>& operations) {
  using enum ir::Op;
  if (node.op != kHost) {
    return std::ranges::count(std::array{kAllocate, kRetain, kRelease, kLaunch, kCallRoutine, kTape,
                                         kShadow, kParallelFor},
                              node.op) != 0;
  }
  // A callee could not tell whether its callers still have a string that it wants to grow.
  const Operation& operation = operations[node.Get<ir::HostAttributes>().operation];
  return operation.kind == Operation::Kind::kLibraryCall || operation.may_grow ||
         operation.expected.kind == Guard::Kind::kArray;
}

ir::DirectCall DirectCallFor(const Operation& operation, const ir::Graph& lowered,
                             const std::vector<SnapshotPlan>& snapshots) {
  ir::DirectCall call = {operation.kind == Operation::Kind::kDescend, operation.frames};
  if (call.is_check) return call;
  int number = 0;
  for (const auto& [slot, by_address] : operation.passed) {
    const DeoptValue& value = operation.operands.deopt_values[operation.operands.values[++number]];
    call.needs_host |= by_address && value.form != Form::kObject;
    call.arguments.push_back({value.index, slot});
  }
  if (call.needs_host) call.arguments.clear();
  Walk(*lowered.body(), [&](const ir::Node* node) {
    if (node->op != ir::Op::kExit || node->exit->kind != ir::ExitKind::kReturn) return;
    const SnapshotPlan& plan = snapshots[node->exit->snapshot->id];
    if (IsSimpleResult(operation, plan.deopt_values[plan.values[0]]))
      call.simple_returns.push_back(node->exit->id);
  });
  return call;
}

}  // namespace

bool IsSimpleResult(const Operation& call, const DeoptValue& value) {
  const Guard& expected = call.expected;
  if (call.same_as >= 0 || call.instance_of >= 0 || HasBox(value)) return false;
  if (expected.kind == Guard::Kind::kIdentity)
    return value.form == Form::kConstant && value.object.get() == expected.object.get();
  if (expected.kind == Guard::Kind::kHandle) return value.form == Form::kObject;
  if (expected.kind == Guard::Kind::kNumpyScalar)
    return value.form == Form::kNumpyScalar && value.dtype == expected.array.dtype;
  return value.form == Form::kPythonScalar &&
         expected.kind == (value.dtype == DType::kBool    ? Guard::Kind::kBool
                           : value.dtype == DType::kInt64 ? Guard::Kind::kInt
                                                          : Guard::Kind::kFloat);
}

void PlanDirectCalls(ir::Graph& lowered, const std::vector<Operation>& operations,
                     const std::vector<SnapshotPlan>& snapshots) {
  bool can_share_run = lowered.error_sites.empty();
  Walk(*lowered.body(),
       [&](const ir::Node* node) { can_share_run &= !NeedsRunOfItsOwn(*node, operations); });
  if (!can_share_run) return;
  Walk(*lowered.body(), [&](const ir::Node* node) {
    if (node->op != ir::Op::kHost) return;
    const Operation& operation = operations[node->Get<ir::HostAttributes>().operation];
    if (operation.is_part_of_call())
      lowered.direct_calls[node] = DirectCallFor(operation, lowered, snapshots);
  });
}

}  // namespace stillframe::objects
