// What the operators share with the ufuncs.
#pragma once

#include <string>
#include <vector>

#include "frame_eval/numpy/expression.h"

namespace stillframe::numpy {

// Applies the named ufunc to the expression's operands. `loop` comes from `ResolveLoop`.
ir::Value* ComputeUfunc(Expression& expression, const std::string& name,
                        const std::vector<DType>& loop);

}  // namespace stillframe::numpy
