// Keeps maths functions and complex arithmetic bit for bit the same as in NumPy.
//
// NumPy's inner loops for these choose an algorithm by the strides of their operands, and the
// algorithms differ in the last bits. Compiled code always gets the result for contiguous data,
// the "usual path". These functions leave a call to NumPy if it would take another path.
#pragma once

#include <optional>

#include "frame_eval/capture/numpy/dtypes.h"

namespace stillframe::capture::numpy {

// Returns the op for NumPy's ufunc of that name, if it is a maths function.
std::optional<Op> MathFunctionNamed(const std::string& name);

// Expects that NumPy's loop for a maths function would take its usual path: no stride is negative,
// and the output overlaps no operand in part. `target` is the `out=` argument, or null.
void ExpectUsualPath(Context& context, Op op, DType dtype, const AbstractValues& operands,
                     const AbstractValue* target);

// Whether NumPy's loops for complex products and moduli use fused multiply-adds.
bool ComplexLoopsUseFma(const Context& context);
// Whether fused multiply-adds affect the product of these complex factors, in which case the order
// of the factors matters too. They have no effect if a factor is purely real or purely imaginary.
bool DependsOnFma(const Context& context, const AbstractValues& factors);
// Like `ExpectUsualPath`, for complex products and moduli. Their loops use a second algorithm for
// some strides and for single elements.
void ExpectUsualComplexPath(Context& context, const std::string& ufunc, DType dtype,
                            const AbstractValues& operands, const AbstractValue* target);

// Whether a ufunc's `reduce`, `accumulate` and `at` may round differently from a plain call of it.
bool HasOtherBitsInMethods(const std::string& ufunc, DType dtype);

// NumPy's loop for `power` has exact formulas for these exponents. It uses them if the exponent is
// the same all along its innermost loop.
inline constexpr std::array kSpecialExponents = {2.0, 0.5, -1.0, 1.0, 0.0};

// Returns a constant if the real scalar equals one of `kSpecialExponents` on this path, and
// otherwise the scalar itself.
Value* SpecializeExponent(Context& context, Value* exponent);

// Expects that NumPy would not use those exact formulas for an array of exponents. `exponents` has
// been broadcast to the result's shape, and `order` is the result's memory order.
void ExpectUsualPathOfPower(Context& context, Value* exponents, const ir::Axes& order);

}  // namespace stillframe::capture::numpy
