// Finishes an instruction whose inlined call was still running when the region left.
//
// The callee then runs to its end in a real frame. What remains for the caller depends on the
// instruction: a call pushes the result, but `__len__` has its result checked, and an operator may
// have to try the other operand. `ResultUse` says which.
#pragma once

#include "frame_eval/deopt/deopt_value.h"
#include "frame_eval/interpreter/interpreter.h"

namespace stillframe::interpreter {

// Applies the callee's result to the interpreter's present instruction, and moves past it.
// A null result means that the callee has raised, or that a generator has ended.
Result UseResult(Interpreter& interpreter, ResultUse use, PyRef result);

// If the error that is set is an `AttributeError`, says in it what was being loaded, as CPython
// does.
void CompleteAttributeError(PyObject* owner, PyObject* name);

}  // namespace stillframe::interpreter
