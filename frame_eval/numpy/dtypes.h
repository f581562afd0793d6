// Which dtypes an operation works in. NumPy itself is asked, so promotion is never rewritten here.
#pragma once

#include <string>

#include "frame_eval/trace/tracer.h"

namespace stillframe::numpy {

using trace::Term;
using trace::Terms;
using trace::Tracer;

// The dtypes of a ufunc's loop: the operands', then the result's.
std::vector<DType> ResolveLoop(const std::string& ufunc, const Terms& operands);
DType ResultType(const Terms& operands);
bool CanCastSameKind(DType from, DType to);

// A `dtype=` argument.
DType ParseDType(Tracer& tracer, const Term* argument, DType if_absent);

// Ends the path unless the term is a scalar or an array.
void RequireNumeric(const std::string& function, const Term* term);
// A 0-d array becomes its element.
const Term* Unwrap(Tracer& tracer, const Term* term);

// A constant above the range of int64, as in a hash function, becomes a uint64. Anything else
// stays.
const Term* AsUInt64Constant(Tracer& tracer, const Term* term);

ir::Value* FitsIn(ir::Builder& builder, ir::Value* integer, DType dtype);
// As `astype`, with its warnings.
ir::Value* CastScalar(Tracer& tracer, ir::Value* scalar, DType dtype);
// As an operand of a ufunc: a Python int must fit.
ir::Value* ConvertOperand(Tracer& tracer, const Term* scalar, DType dtype);
// As `array[i] = scalar` or `np.int8(scalar)` of a Python number.
ir::Value* ConvertItem(Tracer& tracer, const Term* scalar, DType dtype);
// As `int(scalar)`.
ir::Value* TruncateToInt(Tracer& tracer, ir::Value* scalar);
// As `operator.index(term)`; null if that would not work.
ir::Value* AsIndex(Tracer& tracer, const Term* term);

}  // namespace stillframe::numpy
