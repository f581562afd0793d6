// Says how to emit a `kHost` node that is a part of a direct call; see runtime/direct_calls.h.
//
// A call has two nodes. The first checks the limits, and its exit goes back to before the call. The
// second makes the call. Either asks the host to do the work when the inline code cannot.
#pragma once

#include <vector>

namespace stillframe::ir {

struct DirectCall {
  struct Argument {
    int operand;
    int input_slot;
  };

  bool is_check = false;
  int frames = 0;  // How many Python frames the call adds.
  // Some argument has to be boxed, so the host always makes the call.
  bool needs_host = false;
  std::vector<Argument> arguments = {};
  // The exits that leave the node's result, if it has one, in the first output slot.
  std::vector<int> simple_returns = {};
};

}  // namespace stillframe::ir
