// Which dtypes an operation works in. NumPy itself is asked, so promotion is never rewritten here.
#pragma once

#include <string>

#include "frame_eval/capture/core/context.h"

namespace stillframe::numpy {

using ir::Op;
using ir::Value;
using ir::Values;
using trace::IsAbsent;
using trace::Term;
using trace::Terms;
using trace::Tracer;

// One of NumPy's own. Borrowed.
PyObject* UfuncNamed(const std::string& name);
// The dtypes of a ufunc's loop: the operands', then the results'. `wanted` is a `dtype=` argument.
std::vector<DType> ResolveLoop(PyObject* ufunc, const Terms& operands,
                               std::optional<DType> wanted = {});
inline std::vector<DType> ResolveLoop(const std::string& ufunc, const Terms& operands) {
  return ResolveLoop(UfuncNamed(ufunc), operands);
}
DType ResultType(const Terms& operands);
bool CanCastSameKind(DType from, DType to);

// What sums and products of a dtype are worked out in, and what means are.
DType WideDType(DType dtype);
inline DType InexactDType(DType dtype) { return IsInexact(dtype) ? dtype : DType::kFloat64; }
// Leaves a cast that drops an imaginary part to NumPy, which warns of it.
void RequireCast(DType from, DType to);

// A `dtype=` argument.
DType ParseDType(Tracer& tracer, const Term* argument, DType if_absent);

// Ends the path unless the term is a scalar or an array.
void RequireNumeric(const std::string& function, const Term* term);
// A Python complex becomes a Python scalar of the dtype complex128, which only this layer knows.
const Term* AsOneValue(Tracer& tracer, const Term* term);
const Term* PythonComplex(Tracer& tracer, ir::Value* scalar);
// A 0-d array becomes its element.
const Term* Unwrap(Tracer& tracer, const Term* term);

// A constant above the range of int64, as in a hash function, becomes a uint64. Anything else
// stays.
const Term* AsUInt64Constant(Tracer& tracer, const Term* term);

ir::Value* FitsIn(ir::Builder& builder, ir::Value* integer, DType dtype);
// As `astype`, with its warnings.
ir::Value* CastScalar(Tracer& tracer, ir::Value* scalar, DType dtype,
                      const std::string& name = "cast");
// As an operand of a ufunc: a Python int must fit.
ir::Value* ConvertOperand(Tracer& tracer, const Term* scalar, DType dtype);
// As `array[i] = scalar` or `np.int8(scalar)` of a Python number.
ir::Value* ConvertItem(Tracer& tracer, const Term* scalar, DType dtype);
// As `int(scalar)`.
ir::Value* TruncateToInt(Tracer& tracer, ir::Value* scalar);
// As `operator.index(term)`; null if that would not work.
ir::Value* AsIndex(Tracer& tracer, const Term* term);

}  // namespace stillframe::numpy
