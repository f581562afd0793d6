#include "frame_eval/objects/operations/direct_calls.h"

#include <algorithm>

#include "codegen/ir/functions.h"

namespace stillframe::objects {
namespace {

bool NeedsRunOfItsOwn(const ir::Node& node, const std::vector<Operation>& operations) {
  using enum ir::Op;
  if (node.site >= 0) return true;
  if (node.op != kHost) {
    return std::ranges::count(std::array{kAllocate, kRetain, kRelease, kLaunch, kCallRoutine, kTape,
                                         kShadow, kParallelFor},
                              node.op) != 0;
  }
  // A callee could not tell whether its callers still have a string that it wants to grow.
  const Operation& operation = operations[node.Get<ir::HostAttributes>().operation];
  return operation.may_grow || operation.expected.kind == Guard::Kind::kArray;
}

ir::DirectCall DirectCallFor(const Operation& operation, const ir::Region& callee,
                             const std::vector<SnapshotPlan>& snapshots) {
  ir::DirectCall call = {operation.kind == Operation::Kind::kCheckCall, operation.frames,
                         operation.function, operation.calls_root};
  if (call.is_check) return call;
  Walk(callee, [&](const ir::Node* node) {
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
  const std::vector<const ir::Region*> functions = FunctionsOf(lowered);
  bool can_share_run = functions.size() > 1;
  for (const ir::Region* callee : std::span(functions).subspan(1))
    Walk(*callee,
         [&](const ir::Node* node) { can_share_run &= !NeedsRunOfItsOwn(*node, operations); });
  if (!can_share_run) return;
  Walk(*lowered.body(), [&](const ir::Node* node) {
    if (node->op != ir::Op::kHost) return;
    const Operation& operation = operations[node->Get<ir::HostAttributes>().operation];
    if (operation.is_part_of_call())
      lowered.direct_calls[node] =
          DirectCallFor(operation, *functions[operation.function], snapshots);
  });
}

}  // namespace stillframe::objects
