// Reproduces NumPy's reuse of temporaries, which the program can observe.
//
// NumPy computes a binary operator in place of an operand that is a large temporary, so the result
// has that operand's memory order. If it is the right operand, the two are swapped, which shows in
// the last bits of a complex product. NumPy does this only when CPython's evaluation loop is the
// caller (see its `temp_elide.c`), so our interpreter has to do it itself. Unary operators give the
// same order either way, and need nothing.
#pragma once

#include <array>

#include "frame_eval/cpython/instruction.h"
#include "frame_eval/interpreter/interpreter.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::interpreter {

// NumPy reuses no temporary that is smaller than this.
inline constexpr int64_t kLeastReusedBytes = int64_t{256} * 1024;

// Whether the operator and the dtypes let NumPy reuse the left (0) or the right (1) operand. The
// operand must also be a large temporary that owns its data and has the shape of the result.
bool MayReuseOperand(cpython::Operator op, int side, PyArray_Descr* own, PyArray_Descr* other);

// Whether NumPy reuses temporaries when the built-in `sum` is the caller. That depends on how
// CPython was built, so it is found by trial.
bool SumReusesTemporaries();
// Whether NumPy reuses the right operand when the left is a complex NumPy scalar. That depends on
// NumPy's release, and is also found by trial.
bool ScalarReusesTemporaries();

// Applies the binary operator to the top two values of the stack, and leaves them there. Like the
// next function, it returns a new reference, or null with an error set.
PyObject* ApplyToStack(const Interpreter& interpreter, cpython::Operator op);

// Makes the call on top of the stack if it is a call of `sum`, or of a function of the `operator`
// module, in which NumPy could reuse a temporary. Otherwise it returns nothing.
std::optional<PyObject*> TryToCallOnTemporaries(const Interpreter& interpreter, PyObject* callable,
                                                int argument_count);

// Returns a callable that applies the operator in a library call. There, the operands have more
// references than CPython would hold, so NumPy would reuse neither. The callable gives the result
// that reuse would give, but writes to neither operand.
PyRef OperatorOnTemporaries(cpython::Operator op, std::array<bool, 2> is_temporary);

}  // namespace stillframe::interpreter
