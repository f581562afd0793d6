// Finds out from the bytecode which kind of instruction has produced a value on the stack.
//
// NumPy reuses the memory of a temporary operand, which it recognises by its reference count.
// Compiled code does not keep those counts, so capture and our interpreter ask the bytecode
// instead.
#pragma once

#include "frame_eval/cpython/bytecode.h"

namespace stillframe::cpython {

enum class Origin : uint8_t {
  kVariable,  // A variable holds the value too, even if compiled code has dropped that variable.
  kOperator,  // It is the result of an operator.
  kOther,     // It comes from anything else, or the paths that lead here disagree.
};

// `depth` counts from the top of the stack before the instruction, which is 1.
Origin OriginOf(const Bytecode& bytecode, int position, int depth);

}  // namespace stillframe::cpython
