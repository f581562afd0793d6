#include "frame_eval/capture/core/graph_builder.h"

#include <algorithm>
#include <utility>

#include "frame_eval/capture/core/snapshots.h"
#include "runtime/tuning.h"

namespace stillframe::capture::core {
namespace {

// The overhead of an operation in nanoseconds. The work itself is left out, as CPython does it too.
int64_t CostOf(const objects::Operation& operation) {
  using enum objects::Operation::Kind;
  const int64_t made = std::ranges::count_if(
      operation.operands.deopt_values,
      [](const DeoptValue& deopt_value) { return !IsCheapToBox(deopt_value.form); });
  if (operation.draw != nullptr) return -tuning::kTimeOfNumpy;
  if (operation.kind == kCall || operation.kind == kLibraryCall || operation.kind == kRecurse)
    return 90 + (tuning::kTimeOfBoxing * made);
  return (operation.kind == kSetEntry   ? 80
          : operation.kind == kGetEntry ? 45
                                        : 15) +
         (tuning::kTimeOfBoxing * made);
}

}  // namespace

void GraphBuilder::BeginInstruction() {
  path_.state().saved_time += tuning::kTimeOfInstruction;
  ++size_;
  Locate(path_.UsersFrame());
}

void GraphBuilder::Locate(const Frame& frame) {
  const int line = frame.instruction().line;
  const bool fastmath = path_.before().frame_state.IsUnderFastmath();
  const auto [entry, added] = locations_.try_emplace(std::tuple(frame.profile, line, fastmath));
  if (added) {
    const PyCodeObject* code = frame.bytecode().code();
    entry->second = region_.graph->Locate(
        {ToString(code->co_filename), ToString(code->co_qualname), line, {}, fastmath});
    region_.location_functions.resize(region_.graph->locations.size(),
                                      frame.globals_owner()->input);
  }
  builder_.SetLocation(entry->second);
}

void GraphBuilder::Locate(const ir::SourceLocation& place) {
  builder_.SetLocation(region_.graph->Locate(place));
  region_.location_functions.resize(region_.graph->locations.size(),
                                    path_.UsersFrame().globals_owner()->input);
}

void GraphBuilder::LocateInLibrary(PyRef call) {
  if (!call) return;
  std::vector<ir::SourceLocation>& locations = region_.graph->locations;
  locations.push_back(locations[builder_.location()]);
  region_.location_functions.push_back(path_.UsersFrame().globals_owner()->input);
  builder_.SetLocation(static_cast<int>(locations.size()) - 1);
  region_.library_locations.Add(builder_.location(), std::move(call));
}

ir::Snapshot* GraphBuilder::NewSnapshot(const FrameState& frame_state,
                                        const AbstractValue* result) {
  PlannedSnapshot planned = PlanSnapshot(frame_state, heap_.variables, result);
  size_ += static_cast<int>(planned.values.size());
  region_.snapshots.push_back(std::move(planned.plan));
  return region_.graph->NewSnapshot(std::move(planned.values));
}

ir::Exit* GraphBuilder::NewExit(const Bailout& bailout, ir::Snapshot* snapshot) {
  region_.exits.push_back({.profile = path_.UsersFrame().profile,
                           .position = path_.UsersFrame().position,
                           .saved_time = path_.before().saved_time,
                           .refuses_gradient = bailout.refuses_gradient});
  ir::Exit* exit = region_.graph->NewExit(bailout.cause, snapshot, builder_.location());
  exit->kind = bailout.kind;
  return exit;
}

int GraphBuilder::AddOperation(objects::Operation operation) {
  State& state = path_.state();
  size_ += tuning::kSizeOfCall;
  if (state.frame().saves_nothing()) state.saved_time = 0;
  operation.saving = std::exchange(state.saved_time, 0);
  operation.cost = CostOf(operation);
  region_.operations.push_back(std::move(operation));
  return state.last_operation = static_cast<int>(region_.operations.size()) - 1;
}

void GraphBuilder::NoteArithmetic() {
  region_.has_arithmetic = true;
  path_.state().saved_time += tuning::kTimeOfArithmetic;
}

void GraphBuilder::NoteNumpyOperation() {
  path_.state().saved_time += tuning::kTimeOfNumpy;
  size_ += tuning::kSizeOfCall;
}

void GraphBuilder::CreditRestOfIteration(const State& state) {
  if (state.last_operation >= 0 && !state.frame().saves_nothing())
    region_.operations[state.last_operation].saving += state.saved_time;
}

}  // namespace stillframe::capture::core
