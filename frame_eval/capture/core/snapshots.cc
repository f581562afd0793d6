#include "frame_eval/capture/core/snapshots.h"

#include "absl/container/flat_hash_map.h"

namespace stillframe::capture::core {
namespace {

class Planner {
 public:
  explicit Planner(const FrameState& frame_state) : frame_state_(frame_state) {}

  int Add(const AbstractValue* value) {
    std::vector<DeoptValue>& deopt_values = snapshot.plan.deopt_values;
    const auto [entry, added] = numbers_.emplace(value, deopt_values.size());
    const int number = entry->second;
    if (!added) return number;
    deopt_values.emplace_back();
    DeoptValue deopt_value = DeoptValueFor(*value);
    deopt_values[number] = std::move(deopt_value);
    return number;
  }

  PlannedSnapshot snapshot;

 private:
  DeoptValue DeoptValueFor(const AbstractValue& value) {
    if (value.input >= 0) return {.form = Form::kInput, .index = value.input};
    if (value.is_array() && !value.items.empty()) return DeoptValueFor(*value.items[0]);
    if (value.literal != nullptr)
      return {.form = Form::kConstant, .object = PyRef::Borrow(value.literal)};
    DeoptValue deopt_value = {.form = value.form, .object = PyRef::Borrow(value.object)};
    if (value.ir_value != nullptr) {
      deopt_value.dtype = value.dtype();
      deopt_value.rank = value.rank();
      deopt_value.is_locked = value.is_locked;
      deopt_value.index = next_slot_;

      deopt_value.may_be_loaded = value.is_scalar() &&
                                  (IsFloat(value.dtype()) || TypeOf(&value) == &PyLong_Type) &&
                                  value.may_be_loaded();
      deopt_value.is_constant = value.ir_value->is_constant();
      next_slot_ +=
          value.is_array() ? 3 + (2 * value.rank()) : SlotsOf(value.dtype());  // See `ir::Lower`.
      snapshot.values.push_back(value.ir_value);
    }
    if (value.box != nullptr) {
      deopt_value.items = {static_cast<int>(snapshot.plan.deopt_values.size())};
      snapshot.plan.deopt_values.push_back(DeoptValueFor({Form::kObject, value.box}));
    }
    deopt_value.suspended = value.suspended;
    if (value.suspended != nullptr) deopt_value.index = value.cell;
    if (value.form == Form::kCell) deopt_value.items = {Add(frame_state_.cells.at(value.cell))};
    deopt_value.is_named = value.form == Form::kTuple && value.class_input != nullptr;
    if (deopt_value.is_named) deopt_value.items = {Add(value.class_input)};
    for (const AbstractValue* item : value.items) deopt_value.items.push_back(Add(item));
    return deopt_value;
  }

  const FrameState& frame_state_;
  absl::flat_hash_map<const AbstractValue*, int> numbers_;
  int next_slot_ = 0;
};

}  // namespace

PlannedSnapshot PlanValues(const AbstractValues& values) {
  const FrameState without_cells;
  Planner planner(without_cells);
  for (const AbstractValue* value : values)
    planner.snapshot.plan.values.push_back(planner.Add(value));
  return std::move(planner.snapshot);
}

PlannedSnapshot PlanSnapshot(const FrameState& frame_state,
                             const std::vector<HeapVariable>& variables,
                             const AbstractValue* result) {
  Planner planner(frame_state);
  SnapshotPlan& plan = planner.snapshot.plan;
  for (size_t i = 0; i < frame_state.writes.size(); ++i) {
    if (frame_state.writes[i]->form == Form::kEmpty) continue;
    plan.writes.push_back({variables[i].holder, PyRef::Borrow(variables[i].name),
                           planner.Add(frame_state.writes[i])});
  }
  if (result != nullptr) {
    plan.values = {planner.Add(result)};
    return std::move(planner.snapshot);
  }
  for (const Frame& frame : frame_state.frames) {
    SnapshotPlan::Frame planned = {planner.Add(frame.function), frame.position, frame.use, {}};
    for (const AbstractValue* slot : frame.slots) planned.slots.push_back(planner.Add(slot));
    plan.frames.push_back(std::move(planned));
  }
  return std::move(planner.snapshot);
}

}  // namespace stillframe::capture::core
