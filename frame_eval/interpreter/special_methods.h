// Foresees the Python function that an instruction other than a call is going to run.
#pragma once

#include <span>

#include "frame_eval/cpython/instruction.h"

namespace stillframe::interpreter {

// Returns the method of an operator or a subscript, or the getter of a property, that Python would
// usually try first on these operands. The result is borrowed, and may be null.
PyObject* SpecialMethodOf(const cpython::Instruction& instruction,
                          std::span<PyObject* const> stack);

}  // namespace stillframe::interpreter
