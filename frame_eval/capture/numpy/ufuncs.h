// Declares the parts of the ufunc implementation that operators and ufunc methods also use.
//
// A ufunc is either expanded into IR primitives, which the optimiser understands, or compiled as a
// call of its inner loop (see inner_loops.h). The entry points for whole calls are in numpy.h.
#pragma once

#include <string>
#include <vector>

#include "frame_eval/capture/numpy/expression.h"

namespace stillframe::capture::numpy {

// Whether the ufunc expands into IR primitives for this dtype. Otherwise its inner loop is called.
bool HasPrimitives(PyObject* ufunc, DType dtype);

// complex_ufuncs.cc

// Whether `ComputeComplex` implements the ufunc of that name.
bool HasComplexForm(const std::string& name);
// Divides by a complex scalar, guessing that the divisor needs no special handling. Returns null
// once that guess has failed at this instruction.
ir::Value* TryToDivideComplex(Expression& expression, ir::Value* dividend, ir::Value* divisor);
ir::Value* ComputeComplex(Expression& expression, const std::string& name,
                          const ir::Values& operands);

// Applies the named ufunc to the expression's operands. `loop` comes from `ResolveLoop`.
ir::Value* ComputeUfunc(Expression& expression, const std::string& name,
                        const std::vector<DType>& loop);

}  // namespace stillframe::capture::numpy
