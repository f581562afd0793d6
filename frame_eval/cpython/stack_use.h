// Says which values on the stack an instruction works with.
//
// Compiled code needs that in order to have our interpreter run one instruction for it, since it
// gives the interpreter only those values and keeps the rest of the stack to itself.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "frame_eval/cpython/instruction.h"

namespace stillframe::cpython {

// The top of the stack is at depth 1.
struct StackUse {
  int pops = 0;
  int pushes = 0;  // A jump that is taken pushes nothing.
  // The depths of the further values that it looks at or changes. The unused entries are 0.
  std::array<int, 3> peeks = {};
  // How many values a jump removes beyond `pops`, if it is taken and if it is not.
  int drops_if_taken = 0;
  int drops_otherwise = 0;
  bool gives_bool = false;  // The one value that it pushes is always a bool.

  int depth() const { return std::max(pops, std::ranges::max(peeks)); }
  bool Reads(int at) const { return at <= pops || std::ranges::count(peeks, at) != 0; }
};

// Returns nothing for an instruction that always has a compiled form, or that ends or suspends its
// frame.
std::optional<StackUse> StackUseOf(const Instruction& instruction);

}  // namespace stillframe::cpython
