// Holds what a capture knows of Python's heap as a whole, across all of its paths.
//
// An assignment to an attribute, a global or a cell is usually put off until the region leaves. The
// pending values differ from path to path and live in `FrameState::writes`; this class numbers the
// variables that they go to. It also remembers the changes that the present instruction has made to
// real objects, since those cannot be undone or made twice.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frame_eval/capture/core/state.h"

namespace stillframe::capture::core {

class HeapState {
 public:
  explicit HeapState(AbstractValueFactory& values) : values_(values) {}

  // Gives the frame state an empty pending write for each variable that it does not know yet.
  void AddMissingRoots(FrameState& frame_state) const {
    frame_state.writes.resize(variables.size(), values_.Empty());
  }

  // A logical clock that orders the creation of objects and of deoptimisation points.
  int Now() { return ++time_; }

  // `earlier` are the results of the changes that a former run of this instruction has made.
  void BeginInstruction(AbstractValues earlier) {
    earlier_changes_ = std::move(earlier);
    changes_.clear();
  }
  // An instruction runs again for each side of a branch inside it. This calls `change` only on the
  // first of those runs, and gives the same result on the others.
  const AbstractValue* ChangeOnce(absl::FunctionRef<const AbstractValue*()> change) {
    const size_t number = changes_.size();
    return changes_.emplace_back(number < earlier_changes_.size() ? earlier_changes_[number]
                                                                  : change());
  }
  // Once an instruction has changed an object it may emit no check, since it cannot be repeated.
  bool HasChangedObjects() const { return !changes_.empty(); }
  // For an operation that has changed nothing on this path, such as `next` at an iterator's end.
  void ForgetLastChange() { changes_.pop_back(); }
  const AbstractValues& changes() const { return changes_; }

  // The variables that some path assigns, in the order of `FrameState::writes`.
  std::vector<HeapVariable> variables;
  // How each attribute's name has been used, as bits that bytecode/heap.cc defines.
  std::map<PyObject*, unsigned> attribute_uses;
  // The variables that have been read on entry or are assigned on exit.
  std::set<std::pair<Holder::Kind, const PyObject*>> hoisted_names;
  // For each virtual cell that has been made, the function that has made it.
  std::vector<const CodeProfile*> cell_makers;
  // Unless it is empty, unknown code may have run on the way here, and may have seen any object but
  // those that the operations from this number on have given; see bytecode/drops.cc.
  std::optional<int> first_unexposed;
  // How many of the loops that are being captured are assumed to have no generic form.
  int loops_without_generic_forms = 0;
  // How many reads of inputs there had been when the outermost of those loops began, of either
  // kind.
  std::optional<int> reads_before_loops;

 private:
  AbstractValueFactory& values_;
  AbstractValues earlier_changes_;
  AbstractValues changes_;
  int time_ = 0;
};

}  // namespace stillframe::capture::core
