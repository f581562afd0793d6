// Decides whether the calls in a region can be direct; see runtime/direct_calls.h.
//
// All its functions then share one run, with its unboxed heap. That is not possible if a callee
// owns arrays or gives warnings, because a run releases and reports those only when it ends.
#pragma once

#include <vector>

#include "codegen/ir/graph.h"
#include "frame_eval/objects/operations/operation.h"

namespace stillframe::objects {

// Whether the value that an exit returns is, as it stands, the result that the call expects.
bool IsSimpleResult(const Operation& call, const DeoptValue& value);

// Fills `Graph::direct_calls`, or leaves it empty. `snapshots` is indexed by snapshot id.
void PlanDirectCalls(ir::Graph& lowered, const std::vector<Operation>& operations,
                     const std::vector<SnapshotPlan>& snapshots);

}  // namespace stillframe::objects
