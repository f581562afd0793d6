// What the operators and the ufuncs' methods share with the ufuncs.
#pragma once

#include <string>
#include <vector>

#include "frame_eval/capture/numpy/expression.h"

namespace stillframe::capture::numpy {

// Otherwise it runs by its own inner loop.
bool HasPrimitives(PyObject* ufunc, DType dtype);

// complex_ufuncs.cc
bool HasComplexForm(const std::string& name);
// By a scalar. Null once that has turned out to be a rare case.
ir::Value* TryToDivideComplex(Expression& expression, ir::Value* dividend, ir::Value* divisor);
ir::Value* ComputeComplex(Expression& expression, const std::string& name,
                          const ir::Values& operands);

// Applies the named ufunc to the expression's operands. `loop` comes from `ResolveLoop`.
ir::Value* ComputeUfunc(Expression& expression, const std::string& name,
                        const std::vector<DType>& loop);

}  // namespace stillframe::capture::numpy
