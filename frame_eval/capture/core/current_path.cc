#include "frame_eval/capture/core/current_path.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "frame_eval/capture/core/bailout.h"
#include "runtime/tuning.h"

namespace stillframe::capture::core {

void CurrentPath::Begin(State state) {
  before_ = state;
  state_ = std::move(state);
  state_.decisions.clear();
  state_.jumped_back = false;
  heap_.BeginInstruction(std::exchange(state_.results_of_changes, {}));
  decided_.clear();
  replacements_.clear();
  builder_.SetRegion(state_.cursor->region);
}

States CurrentPath::End() {
  state_.frame_state.Replace(replacements_, values_);
  forks_.push_back(std::move(state_));
  return TakeForks();
}

const Frame& CurrentPath::UsersFrame() const {
  return *std::ranges::find_if(std::views::reverse(before_.frame_state.frames),
                               [](const Frame& any) { return !any.profile->is_prelude; });
}

const AbstractValue* CurrentPath::PopAsItIs() {
  const AbstractValue* top = frame().slots.back();
  frame().slots.pop_back();
  return top;
}

const AbstractValue* CurrentPath::Latest(const AbstractValue* value) const {
  for (auto next = replacements_.find(value); next != replacements_.end();
       next = replacements_.find(value))
    value = next->second;
  return value;
}

FrameState CurrentPath::LatestFrameState() const {
  FrameState frame_state = state_.frame_state;
  frame_state.Replace(replacements_, values_);
  return frame_state;
}

bool CurrentPath::Decide(ir::Value* condition) {
  if (condition->is_constant()) return condition->Is(1);
  if (IsDecided()) return RepeatDecision();
  ir::Node* branch = builder_.Append(ir::Op::kIf, {condition});
  state_.cursor = NewCursor(builder_.graph().NewRegion(branch));
  State& other = forks_.emplace_back(before_);
  other.cursor = NewCursor(builder_.graph().NewRegion(branch));
  other.decisions = decided_;
  other.decisions.push_back(false);
  other.results_of_changes = heap_.changes();
  decided_.push_back(true);
  builder_.SetRegion(state_.cursor->region);
  return true;
}

bool CurrentPath::CanDecide() const { return decided_.size() < tuning::kMostDecisions; }

void CurrentPath::RequireDecisions() const {
  if (!CanDecide()) BailOut(Reason::kTooManyTypes);
}

State CurrentPath::SplitOff(State& state, absl::FunctionRef<ir::Value*()> condition) {
  builder_.SetRegion(state.cursor->region);
  ir::Node* branch = builder_.Append(ir::Op::kIf, {condition()});
  State taken = state;
  taken.cursor = NewCursor(builder_.graph().NewRegion(branch));
  state.cursor = NewCursor(builder_.graph().NewRegion(branch));
  return taken;
}

Cursor* CurrentPath::NewCursor(ir::Region* region) {
  return cursor_at_[region] = &cursors_.emplace_back(Cursor{region});
}

ir::Builder::Join CurrentPath::JoinCursors(const States& states, ir::Region* scope) {
  std::vector<ir::Region*> regions;
  for (const State& state : states) regions.push_back(state.cursor->region);
  ir::Builder::Join join = builder_.JoinRegions(regions, scope);
  if (const auto moved = cursor_at_.extract(builder_.region())) {
    moved.mapped()->region = join.block->regions[0];
    cursor_at_[join.block->regions[0]] = moved.mapped();
  }
  return join;
}

}  // namespace stillframe::capture::core
