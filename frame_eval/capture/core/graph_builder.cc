#include "frame_eval/capture/core/graph_builder.h"

#include <utility>

#include "frame_eval/capture/core/snapshots.h"
#include "runtime/tuning.h"

namespace stillframe::capture::core {

void AbandonWork(const ir::Region& region, size_t first) {
  for (size_t i = first; i < region.nodes.size(); ++i) {
    ir::Node& node = *region.nodes[i];
    node.is_quiet |= node.IsMap() || node.op == ir::Op::kReduce || node.op == ir::Op::kMatmul;
  }
}

void GraphBuilder::BeginInstruction() {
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
                           .refuses_gradient = bailout.refuses_gradient});
  ir::Exit* exit = region_.graph->NewExit(bailout.cause, snapshot, builder_.location());
  exit->kind = bailout.kind;
  return exit;
}

int GraphBuilder::AddOperation(objects::Operation operation) {
  size_ += tuning::kSizeOfCall;
  if (operation.may_grow) NoteNeedForInlining();
  region_.operations.push_back(std::move(operation));
  return static_cast<int>(region_.operations.size()) - 1;
}

void GraphBuilder::NoteNumpyOperation() {
  size_ += tuning::kSizeOfCall;
  NoteNeedForInlining();
}

}  // namespace stillframe::capture::core
