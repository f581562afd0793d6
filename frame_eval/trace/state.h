// The interpreter's state on one path through the function, over terms.
#pragma once

#include <climits>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "frame_eval/cpython/bytecode.h"
#include "frame_eval/trace/term.h"

namespace stillframe::trace {

// What is known of a code object, apart from any one capture.
struct CodeProfile {
  explicit CodeProfile(PyCodeObject* code) : bytecode(code) {}

  cpython::Bytecode bytecode;
  std::set<int> failed_speculations;  // Positions.
};

// The position of an inlined frame that has returned. Its only slot is the result.
inline constexpr int kReturned = INT_MAX / 2;

struct Frame {
  CodeProfile* profile;
  const Term* function;
  int position = 0;
  Terms slots;  // The locals, then the stack.

  const cpython::Bytecode& bytecode() const { return profile->bytecode; }
  const cpython::Instruction& instruction() const { return bytecode()[position]; }
  // The real function whose globals the frame uses.
  const Term* globals_owner() const {
    return function->form == Form::kFunction ? function->items[0] : function;
  }
};

// An attribute, a global or a real cell that is assigned on some path.
struct HeapVariable {
  Holder holder;
  const void* storage;
  PyObject* name;  // Interned; null for a cell.
};

struct Machine {
  std::vector<Frame> frames;         // From the outermost.
  std::map<int, const Term*> cells;  // The contents of cells that are not real.
  // For each `HeapVariable`, what the next exit is to store there. Empty or absent for nothing.
  Terms writes;

  // Forgets variables that are never read again, so that they keep no array alive and make no two
  // states differ.
  void ForgetDeadValues(const Term* empty);

  // Whether the two are at one position, with roots that correspond.
  bool HasLayoutOf(const Machine& other) const;

  // Every place that holds a term: the slots, the cells and the writes.
  std::vector<const Term**> Roots();
};

// A machine that the interpreter can go back to, for as long as nothing has been written.
struct Checkpoint {
  Machine machine;
  ir::Snapshot* snapshot = nullptr;  // Made on first use.
  ir::Exit* failure = nullptr;
};

// The end of a region, where a state's next node goes. A join may move it.
struct Cursor {
  ir::Region* region;
};

struct State {
  Machine machine;
  Cursor* cursor = nullptr;
  std::shared_ptr<Checkpoint> checkpoint;  // Null if a new one is due.
  bool jumped_back = false;
  // The branches to take inside the next instruction, which has been run before up to the last.
  std::vector<bool> decisions;

  Frame& frame() { return machine.frames.back(); }
  const Frame& frame() const { return machine.frames.back(); }
};
using States = std::vector<State>;

}  // namespace stillframe::trace
