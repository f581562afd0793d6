// Turns terms into a snapshot of the graph and the plan that reads it.
#pragma once

#include "frame_eval/capture/core/state.h"
#include "frame_eval/deopt/deopt_value.h"

namespace stillframe::capture::core {

struct PlannedSnapshot {
  std::vector<ir::Value*> values;
  SnapshotPlan plan;
};

// Of the operands of an operation.
PlannedSnapshot PlanValues(const AbstractValues& values);

// Of the result if that is not null, and otherwise of the frames.
PlannedSnapshot PlanSnapshot(const FrameState& frame_state,
                             const std::vector<HeapVariable>& variables,
                             const AbstractValue* result);

}  // namespace stillframe::capture::core
