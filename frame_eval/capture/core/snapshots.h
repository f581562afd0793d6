// Flattens abstract values into a snapshot and a plan.
//
// The snapshot is the list of the graph's values that compiled code hands to the host. The plan
// tells frame_eval/deopt how to build Python objects and frames from them.
#pragma once

#include "frame_eval/capture/core/state.h"
#include "frame_eval/deopt/deopt_value.h"

namespace stillframe::capture::core {

struct PlannedSnapshot {
  std::vector<ir::Value*> values;
  SnapshotPlan plan;
};

// Plans the operands of an operation. They must not contain virtual cells.
PlannedSnapshot PlanValues(const AbstractValues& values);

// Plans an exit: the pending writes, and then the result, or the frames if `result` is null.
PlannedSnapshot PlanSnapshot(const FrameState& frame_state,
                             const std::vector<HeapVariable>& variables,
                             const AbstractValue* result);

}  // namespace stillframe::capture::core
