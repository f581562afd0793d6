// Ends an instruction whose call of a special method was inlined, and has returned for real.
#pragma once

#include "frame_eval/deopt/deopt_value.h"
#include "frame_eval/interpreter/interpreter.h"

namespace stillframe::interpreter {

Result UseResult(Interpreter& interpreter, ResultUse use, PyRef result);

}  // namespace stillframe::interpreter
