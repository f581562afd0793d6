// Works out which dtypes an operation computes in, and converts scalars as NumPy does.
//
// Type promotion is intricate and varies between releases, so it is not reimplemented here. These
// functions ask the loaded NumPy at compile time.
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

// Returns a borrowed reference to NumPy's ufunc of that name.
PyObject* UfuncNamed(const std::string& name);
// Returns the dtypes of the loop that a ufunc would use: first those of the operands, then those of
// the results. `wanted` is the `dtype=` argument.
std::vector<DType> ResolveLoop(PyObject* ufunc, const AbstractValues& operands,
                               std::optional<DType> wanted = {});
inline std::vector<DType> ResolveLoop(const std::string& ufunc, const AbstractValues& operands) {
  return ResolveLoop(UfuncNamed(ufunc), operands);
}
// Does what `np.result_type` does.
DType ResultType(const AbstractValues& operands);
bool CanCastSameKind(DType from, DType to);

// The dtype in which NumPy accumulates sums and products of `dtype`.
DType WideDType(DType dtype);
// The dtype of a mean of `dtype`.
inline DType InexactDType(DType dtype) { return IsInexact(dtype) ? dtype : DType::kFloat64; }
// Bails out if the cast would drop an imaginary part, so that NumPy gives its warning.
void RequireCast(DType from, DType to);

// Parses a `dtype=` argument, which must be a compile-time constant.
DType ParseDType(Context& context, const AbstractValue* argument, DType if_absent);

// Bails out unless the value is a scalar or an array.
void RequireNumeric(const std::string& function, const AbstractValue* value);
// Capture holds a Python complex as a pair of floats. This packs the pair into one Python scalar of
// dtype complex128, a form that only the NumPy layer understands. Other values are unchanged.
const AbstractValue* PackComplex(Context& context, const AbstractValue* value);
// Converts a scalar to a Python complex, in its usual form as a pair of floats.
const AbstractValue* PythonComplex(Context& context, ir::Value* scalar);
// Returns the element of a 0-d array. Other values are unchanged.
const AbstractValue* Unwrap(Context& context, const AbstractValue* value);

// Converts a constant int that is too large for int64, as hash functions have, to a NumPy uint64.
// Other values are unchanged.
const AbstractValue* AsUInt64Constant(Context& context, const AbstractValue* value);

// Emits a test of whether the integer is in the range of `dtype`.
ir::Value* FitsIn(ir::Builder& builder, ir::Value* integer, DType dtype);
// Casts as `astype` does. `name` is the operation that its warnings name.
ir::Value* CastScalar(Context& context, ir::Value* scalar, DType dtype,
                      const std::string& name = "cast");
// Converts as a ufunc converts its operands, and so checks that a Python int fits the dtype.
ir::Value* ConvertOperand(Context& context, const AbstractValue* scalar, DType dtype);
// Converts as `array[i] = scalar` does, or as `np.int8(scalar)` does for a Python number.
ir::Value* ConvertItem(Context& context, const AbstractValue* scalar, DType dtype);
// Converts as `int(scalar)` does, and checks that the result fits in int64.
ir::Value* TruncateToInt(Context& context, ir::Value* scalar);
// Converts as `operator.index(value)` does. Returns null if that would fail.
ir::Value* AsIndex(Context& context, const AbstractValue* value);

}  // namespace stillframe::capture::numpy
