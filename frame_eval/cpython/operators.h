// Python's operators: their names, and their application to real objects.
#pragma once

#include "frame_eval/cpython/instruction.h"

namespace stillframe::cpython {

constexpr bool IsUnary(Operator op) { return op >= Operator::kNegative; }
constexpr bool IsComparison(Operator op) { return op >= Operator::kLess && !IsUnary(op); }

const char* SymbolOf(Operator op);

// The interned names of the methods: `__add__`, `__iadd__`, and the right operand's `__radd__`.
PyObject* MethodOf(Operator op, bool in_place = false);
PyObject* ReflectedMethodOf(Operator op);

// A new reference, or null with an error set. A unary operator ignores `right`.
PyObject* ApplyOperator(Operator op, bool in_place, PyObject* left, PyObject* right);

// Likewise, for what the `__bool__` of an object has returned.
PyObject* RequireBool(PyObject* object, PyObject* result);

// Goes on from where the method of one operand has returned `NotImplemented`.
PyObject* ApplyAfterRefusal(Operator op, bool in_place, bool right_refused, PyObject* left,
                            PyObject* right);

}  // namespace stillframe::cpython
