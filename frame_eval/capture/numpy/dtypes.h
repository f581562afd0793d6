// Which dtypes an operation works in. NumPy itself is asked, so promotion is never rewritten here.
#pragma once

#include <string>

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture::numpy {

using core::AbstractValue;
using core::AbstractValues;
using core::Context;
using core::IsAbsent;
using ir::Op;
using ir::Value;
using ir::Values;

// One of NumPy's own. Borrowed.
PyObject* UfuncNamed(const std::string& name);
// The dtypes of a ufunc's loop: the operands', then the results'. `wanted` is a `dtype=` argument.
std::vector<DType> ResolveLoop(PyObject* ufunc, const AbstractValues& operands,
                               std::optional<DType> wanted = {});
inline std::vector<DType> ResolveLoop(const std::string& ufunc, const AbstractValues& operands) {
  return ResolveLoop(UfuncNamed(ufunc), operands);
}
DType ResultType(const AbstractValues& operands);
bool CanCastSameKind(DType from, DType to);

// What sums and products of a dtype are worked out in, and what means are.
DType WideDType(DType dtype);
inline DType InexactDType(DType dtype) { return IsInexact(dtype) ? dtype : DType::kFloat64; }
// Leaves a cast that drops an imaginary part to NumPy, which warns of it.
void RequireCast(DType from, DType to);

// A `dtype=` argument.
DType ParseDType(Context& context, const AbstractValue* argument, DType if_absent);

// Ends the path unless the term is a scalar or an array.
void RequireNumeric(const std::string& function, const AbstractValue* value);
// A Python complex becomes a Python scalar of the dtype complex128, which only this layer knows.
const AbstractValue* AsOneValue(Context& context, const AbstractValue* value);
const AbstractValue* PythonComplex(Context& context, ir::Value* scalar);
// A 0-d array becomes its element.
const AbstractValue* Unwrap(Context& context, const AbstractValue* value);

// A constant above the range of int64, as in a hash function, becomes a uint64. Anything else
// stays.
const AbstractValue* AsUInt64Constant(Context& context, const AbstractValue* value);

ir::Value* FitsIn(ir::Builder& builder, ir::Value* integer, DType dtype);
// As `astype`, with its warnings.
ir::Value* CastScalar(Context& context, ir::Value* scalar, DType dtype,
                      const std::string& name = "cast");
// As an operand of a ufunc: a Python int must fit.
ir::Value* ConvertOperand(Context& context, const AbstractValue* scalar, DType dtype);
// As `array[i] = scalar` or `np.int8(scalar)` of a Python number.
ir::Value* ConvertItem(Context& context, const AbstractValue* scalar, DType dtype);
// As `int(scalar)`.
ir::Value* TruncateToInt(Context& context, ir::Value* scalar);
// As `operator.index(term)`; null if that would not work.
ir::Value* AsIndex(Context& context, const AbstractValue* value);

}  // namespace stillframe::capture::numpy
