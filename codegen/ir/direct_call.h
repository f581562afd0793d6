// Says how to emit a `kHost` node that is a part of a direct call; see runtime/direct_calls.h.
//
// A call has two nodes. The first checks the limits, and its exit goes back to before the call. The
// second makes the call. Either asks the host to do the work when the inline code cannot.
#pragma once

#include <vector>

namespace stillframe::ir {

struct DirectCall {
  bool is_check = false;
  int frames = 0;           // How many Python frames the call adds.
  int function = 0;         // The callee; see functions.h. The node's operands are its arguments.
  bool is_counted = false;  // See `DirectCalls::count`.
  // The exits that leave the node's result, if it has one, in the first output slot.
  std::vector<int> simple_returns = {};
};

}  // namespace stillframe::ir
