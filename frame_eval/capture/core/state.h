// The interpreter's state on one path through the function, over terms.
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

// What takes the items of an inlined generator, such as `sum`. Its total so far is on top of the
// caller's stack.
struct Consumer {
  // Updates the total. Returns the result if no more items are wanted, and otherwise null.
  std::function<const AbstractValue*(Context&, const AbstractValue*& total,
                                     const AbstractValue* item)>
      take;
  std::function<const AbstractValue*(Context&, const AbstractValue* total)> finish;
  bool saves_nothing = false;  // Python's own loop is as quick; see tiering/ledger.h.
};

// What takes the derivatives of an inlined call. The frame's paths return a number or an array, and
// one other value. They are joined, and `finish` then makes the result. It gets no parts if no path
// returns.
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

  const cpython::Bytecode& bytecode() const { return profile->bytecode; }
  const cpython::Instruction& instruction() const { return bytecode()[position]; }
  int local_count() const;
  // Whether an exit can make a real frame of it, as it cannot of a generator's or a gradient's.
  bool can_be_real() const { return consumer == nullptr && differentiation == nullptr; }
  bool saves_nothing() const { return consumer != nullptr && consumer->saves_nothing; }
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
  std::vector<Frame> frames;                  // From the outermost.
  std::map<int, const AbstractValue*> cells;  // The contents of cells that are not real.
  // For each `HeapVariable`, what the next exit is to store there. Empty or absent for nothing.
  AbstractValues writes;

  // Drops the cells that no variable leads to.
  void DropUnreachableCells();
  bool IsInGradient() const;
  bool IsInLoop() const;
  bool IsUnderFastmath() const;
  // Whether the two are at one position, with roots that correspond.
  bool HasLayoutOf(const FrameState& other) const;
  // Every place that holds a term: the slots, the cells and the writes.
  std::vector<const AbstractValue**> Roots();
  // Puts terms in the place of others, inside containers too.
  void Replace(const std::map<const AbstractValue*, const AbstractValue*>& replacements,
               AbstractValueFactory& values);
};

// A machine that the interpreter can go back to, for as long as nothing has been written.
struct DeoptPoint {
  FrameState frame_state;
  int time = 0;                      // See `AbstractValue::born`.
  ir::Snapshot* snapshot = nullptr;  // Made on first use.
  ir::Exit* failure = nullptr;
  bool is_new = true;
};

// The end of a region, where a state's next node goes. A join may move it.
struct Cursor {
  ir::Region* region;
};

struct State {
  FrameState frame_state;
  Cursor* cursor = nullptr;
  std::shared_ptr<DeoptPoint> deopt_point;  // Null if a new one is due.
  // No frame can be made for an inlined generator or a gradient, so while one runs, nothing is
  // written that anyone sees, and every exit goes back to here.
  std::shared_ptr<DeoptPoint> transaction;
  bool jumped_back = false;
  // A rough count of the nanoseconds that the interpreter would have taken since the last
  // operation on real objects, and the number of that if it is in the present trip of a loop.
  int64_t saved_time = 0;
  int last_operation = -1;

  // The next instruction has been run before, up to the last of these branches, which it is to
  // take. It has made these changes to real objects by then, and must not repeat them.
  std::vector<bool> decisions;
  AbstractValues results_of_changes;

  Frame& frame() { return frame_state.frames.back(); }
  const Frame& frame() const { return frame_state.frames.back(); }
};

using States = std::vector<State>;

}  // namespace stillframe::capture::core
