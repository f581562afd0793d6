// Finds out from the bytecode where a value on the stack has come from.
#pragma once

#include "frame_eval/cpython/bytecode.h"

namespace stillframe::cpython {

enum class Origin : uint8_t {
  kVariable,  // A variable holds the value too, even if compiled code has dropped that variable.
  kOperator,
  kOther,  // Also if the paths that lead here disagree.
};

// `depth` counts from the top of the stack before the instruction, which is 1.
Origin OriginOf(const Bytecode& bytecode, int position, int depth);

}  // namespace stillframe::cpython
