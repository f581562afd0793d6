// Holds the frames of the path that capture is following, during one instruction.
//
// Capture works on one instruction of one path at a time. This class holds that path's state before
// and during the instruction, and forks the path where the instruction branches on a run-time
// value.
#pragma once

#include <deque>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "frame_eval/capture/core/heap_state.h"
#include "frame_eval/capture/core/state.h"

namespace stillframe::capture::core {

class CurrentPath {
 public:
  CurrentPath(ir::Builder& builder, AbstractValueFactory& values, HeapState& heap)
      : builder_(builder), values_(values), heap_(heap) {}

  void Begin(State state);
  // Returns the forks of the instruction, followed by the state as the instruction has left it.
  States End();
  // Returns only the forks, for a path that has ended in an exit.
  States TakeForks() { return std::exchange(forks_, {}); }

  // The state on which the instruction began.
  State& before() { return before_; }
  const State& before() const { return before_; }
  State& state() { return state_; }
  Frame& frame() { return state_.frame(); }
  // The innermost frame that is not a function of the prelude. All callers share those functions,
  // so feedback and source locations belong to this frame instead.
  const Frame& UsersFrame() const;

  // The stack of the innermost frame. Most instructions pop with the functions of operands.h.
  void Push(const AbstractValue* value) { frame().slots.push_back(value); }
  const AbstractValue* PopAsItIs();
  // The top is at depth 1.
  const AbstractValue*& Peek(int depth) { return frame().slots.end()[-depth]; }

  // At the end of the instruction, `successor` takes the place of every reference to `value`.
  // Abstract values are immutable, so this is how a virtual object changes.
  void Replace(const AbstractValue* value, const AbstractValue* successor) {
    replacements_[value] = successor;
  }
  // What `value` has become by the replacements so far.
  const AbstractValue* Latest(const AbstractValue* value) const;
  // The frames as they are now, with those replacements made.
  FrameState LatestFrameState() const;

  // Branches on a run-time condition, and returns the side that this run of the instruction is on.
  // The other side becomes a fork, on which the instruction runs again from its start.
  bool Decide(ir::Value* condition);
  // Each decision can double the code of an instruction, so their number is limited.
  bool CanDecide() const;
  // Whether the next decision was made before this fork, so that its condition is not needed.
  bool IsDecided() const { return decided_.size() < before_.decisions.size(); }
  bool RepeatDecision() { return decided_.emplace_back(before_.decisions[decided_.size()]); }
  // Bails out unless `CanDecide`.
  void RequireDecisions() const;

  // Branches between two instructions. Returns a copy of the state for the side on which the
  // condition holds, and leaves the state on the other.
  State SplitOff(State& state, absl::FunctionRef<ir::Value*()> condition);

  Cursor* NewCursor(ir::Region* region);
  // Calls `ir::Builder::JoinRegions`, and keeps the cursors of other paths at their regions' ends.
  ir::Builder::Join JoinCursors(const States& states, ir::Region* scope);

 private:
  ir::Builder& builder_;
  AbstractValueFactory& values_;
  HeapState& heap_;
  State before_;
  State state_;
  std::vector<bool> decided_;
  std::map<const AbstractValue*, const AbstractValue*> replacements_;
  States forks_;
  std::deque<Cursor> cursors_;
  absl::flat_hash_map<ir::Region*, Cursor*> cursor_at_;
};

}  // namespace stillframe::capture::core
