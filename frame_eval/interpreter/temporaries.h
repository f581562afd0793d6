// NumPy computes a binary operator in place of an operand that is a large temporary, so the result
// has that operand's memory order. If that is the right operand, the two change places, which shows
// in the last bits of a complex product. It does so only when CPython's interpreter is the caller
// (see `temp_elide.c` in NumPy), so our interpreter has to do the same itself. A unary operator
// gives the same order either way.
#pragma once

#include <array>

#include "frame_eval/cpython/instruction.h"
#include "frame_eval/interpreter/interpreter.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::interpreter {

inline constexpr int64_t kLeastReusedBytes = int64_t{256} * 1024;

// Whether the operator and the dtypes let NumPy reuse the left (0) or the right (1) operand. That
// must also be a temporary which owns its data, is large, and has the shape of the result.
bool MayReuseOperand(cpython::Operator op, int side, PyArray_Descr* own, PyArray_Descr* other);

// Whether NumPy reuses temporaries when the built-in `sum` is the caller. That depends on how
// CPython was built, so it is found by trial.
bool SumReusesTemporaries();
// Likewise when the left operand is a complex NumPy scalar, which depends on the release.
bool ScalarReusesTemporaries();

// Applies the binary operator to the top two values of the stack, and leaves them there. Like the
// next function, it returns a new reference, or null with an error set.
PyObject* ApplyToStack(const Interpreter& interpreter, cpython::Operator op);

// Makes the call on top of the stack if it is one of `sum` or of a function of the `operator`
// module that needs this treatment. Otherwise it returns nothing.
std::optional<PyObject*> TryToCallOnTemporaries(const Interpreter& interpreter, PyObject* callable,
                                                int argument_count);

// A callable that applies the operator for a library call, whose operands have more references
// than CPython would hold. It gives the order that reuse would give, but writes to neither operand.
PyRef OperatorOnTemporaries(cpython::Operator op, std::array<bool, 2> is_temporary);

}  // namespace stillframe::interpreter
