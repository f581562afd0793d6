// Describes a generic form, which is an instruction that our interpreter runs for compiled code.
//
// It may run any Python code. The operation's operands are the frames as they are before the
// instruction, so that such code finds them on the stack. Its first result is an `Outcome`, and the
// others are the addresses of what the instruction has pushed. dispatch/generic_run.h carries it
// out.
#pragma once

#include <memory>
#include <vector>

#include "frame_eval/cpython/bytecode.h"
#include "frame_eval/cpython/stack_use.h"

namespace stillframe {
struct GenericPlan;
}  // namespace stillframe

namespace stillframe::objects {

struct GenericForm {
  enum Outcome : uint8_t {
    kGoesOn,
    kJumpsOrIsTrue,
    // The further results are what the handler finds on its stack.
    kRaises,
  };

  std::vector<const cpython::Bytecode*> code;  // That of each frame, from the outermost.
  cpython::StackUse use;
  // The outermost frame's exception handler is compiled. Otherwise an exception ends the region.
  bool is_caught = false;
  bool is_graph_break = false;
  // No code after it relies on a read of an input up to this one; see `Input::last_read`.
  int last_irrelevant_read = 0;
  int exit = 0;  // The number of the operation's exit, which has the reason for the generic form.

  mutable std::shared_ptr<const GenericPlan> plan = nullptr;  // It is made on first use.
};

}  // namespace stillframe::objects
