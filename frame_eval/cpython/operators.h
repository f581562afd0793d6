// Names Python's operators, and applies them to real objects as CPython would.
//
// Capture can inline an operator's method. If the region exits inside it, our interpreter must
// finish the operator's protocol from that point, which the C API cannot do.
#pragma once

#include "frame_eval/cpython/instruction.h"

namespace stillframe::cpython {

constexpr bool IsUnary(Operator op) { return op >= Operator::kNegative; }
constexpr bool IsComparison(Operator op) { return op >= Operator::kLess && !IsUnary(op); }

const char* SymbolOf(Operator op);

// The interned names of the methods: `__add__`, `__iadd__`, and the right operand's `__radd__`.
PyObject* MethodOf(Operator op, bool in_place = false);
PyObject* ReflectedMethodOf(Operator op);

// Returns a new reference, or null with an error set. A unary operator ignores `right`.
PyObject* ApplyOperator(Operator op, bool in_place, PyObject* left, PyObject* right);

// Returns a new reference to the result of an object's `__bool__`, or raises if it is not a bool.
PyObject* RequireBool(PyObject* object, PyObject* result);
// The same for `__iter__`.
PyObject* RequireIterator(PyObject* object, PyObject* result);

// Finishes applying an operator after the method of one operand has returned `NotImplemented`.
PyObject* ApplyAfterRefusal(Operator op, bool in_place, bool right_refused, PyObject* left,
                            PyObject* right);

}  // namespace stillframe::cpython
