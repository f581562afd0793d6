// Defines the state of the abstract interpreter on one path through a region.
//
// A `FrameState` is what Python could see: the inlined frames, the virtual cells and the pending
// assignments. A `State` adds where the path's code goes and how it can deoptimise. States are
// copied where paths fork, and merged by paths/joins.h where they meet.
#pragma once

#include <climits>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "frame_eval/capture/core/abstract_value.h"
#include "frame_eval/feedback/profile.h"

namespace stillframe::capture::core {

class Context;

// The position of an inlined frame that has returned. Its slots are what its caller is to push.
inline constexpr int kReturned = INT_MAX / 2;

// A built-in, such as `sum`, that consumes the items of an inlined generator. Its running total is
// on top of the caller's stack.
struct Consumer {
  // Updates the total. Returns the result if no more items are wanted, and otherwise null.
  std::function<const AbstractValue*(Context&, const AbstractValue*& total,
                                     const AbstractValue* item)>
      take;
  // Gives the result when the generator is exhausted.
  std::function<const AbstractValue*(Context&, const AbstractValue* total)> finish;
};

// The callbacks that differentiate an inlined call. On each path that returns, `split` divides the
// returned value into the number or array to differentiate and an auxiliary value. The paths are
// joined, and `finish` makes the call's result from the two parts. It gets none if no path returns.
struct Differentiation {
  std::function<AbstractValues(Context&, const AbstractValue* returned)> split;
  std::function<const AbstractValue*(Context&, const AbstractValues& parts)> finish;
};

struct Frame {
  CodeProfile* profile;
  const AbstractValue* function;
  int position = 0;
  AbstractValues slots;  // The locals, then the stack.
  ResultUse use = ResultUse::kPush;
  bool is_decorated = false;
  bool fastmath = false;
  std::shared_ptr<const Consumer> consumer = nullptr;
  std::shared_ptr<const Differentiation> differentiation = nullptr;
  // It has ended with an exception, and its slots are what the handler is to find on its stack.
  bool has_raised = false;

  const cpython::Bytecode& bytecode() const { return profile->bytecode; }
  const cpython::Instruction& instruction() const { return bytecode()[position]; }
  int local_count() const;
  // Whether an exit can build a real frame for it. It cannot for a generator or a gradient.
  bool can_be_real() const { return consumer == nullptr && differentiation == nullptr; }
  // The real function whose globals the frame uses.
  const AbstractValue* globals_owner() const {
    return function->form == Form::kFunction ? function->items[0] : function;
  }
};

// An attribute, a global or a real cell that is assigned on some path.
struct HeapVariable {
  Holder holder;
  const void* storage;
  PyObject* name;  // Interned; null for a cell.
};

struct FrameState {
  std::vector<Frame> frames;                  // The outermost comes first.
  std::map<int, const AbstractValue*> cells;  // The contents of the virtual cells.
  // For each `HeapVariable`, the value that the next exit is to store there. The entry is `kEmpty`
  // or missing if this path has not assigned the variable.
  AbstractValues writes;

  // Drops the cells that no variable leads to.
  void DropUnreachableCells();
  bool IsInGradient() const;
  bool IsInLoop() const;
  bool IsUnderFastmath() const;
  // Whether the two are at one position, with roots that correspond.
  bool HasLayoutOf(const FrameState& other) const;
  // The roots are all the places that hold an abstract value: the slots, the cells and the writes.
  std::vector<const AbstractValue**> Roots();
  // Substitutes values throughout the state, including inside virtual objects.
  void Replace(const std::map<const AbstractValue*, const AbstractValue*>& replacements,
               AbstractValueFactory& values);
};

// A frame state that a failed check can go back to, for as long as nothing has been written. See
// deopt_points.h.
struct DeoptPoint {
  FrameState frame_state;
  int time = 0;                      // See `AbstractValue::created_at`.
  ir::Snapshot* snapshot = nullptr;  // Made on first use.
  ir::Exit* failure = nullptr;       // The latest result of `DeoptBuilder::FailureExit`.
  bool is_new = true;                // For tests: no `kForcedDeopt` has been emitted for it yet.
};

// The `ir::Region` to which a path appends its next node. A join of other paths may move it.
struct Cursor {
  ir::Region* region;
};

struct State {
  FrameState frame_state;
  Cursor* cursor = nullptr;
  std::shared_ptr<DeoptPoint> deopt_point;  // Null if a new one is due.
  // The start of the transaction that the path is in, or null. See deopt_points.h.
  std::shared_ptr<DeoptPoint> transaction;
  // The last instruction was a backward jump.
  bool jumped_back = false;

  // These are set in a fork, which runs its instruction again from the start. They hold the sides
  // that `CurrentPath::Decide` is to take, and the results of the changes to real objects that were
  // made before the fork and must not be repeated.
  std::vector<bool> decisions;
  AbstractValues results_of_changes;

  Frame& frame() { return frame_state.frames.back(); }
  const Frame& frame() const { return frame_state.frames.back(); }
};

using States = std::vector<State>;

}  // namespace stillframe::capture::core
