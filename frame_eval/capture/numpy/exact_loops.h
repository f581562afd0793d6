// NumPy's loops for maths functions and complex numbers choose their method by their strides, and
// the methods differ in the last bits. Compiled code calls them on contiguous tiles. This leaves to
// NumPy the calls in which it would take another path.
#pragma once

#include <optional>

#include "frame_eval/capture/numpy/dtypes.h"

namespace stillframe::capture::numpy {

// The op of NumPy's ufunc of that name, if that is a maths function.
std::optional<Op> MathFunctionNamed(const std::string& name);

// `target` is the `out=` argument, or null.
void ExpectUsualPath(Context& context, Op op, DType dtype, const AbstractValues& operands,
                     const AbstractValue* target);

// Whether NumPy's loops for complex products and moduli use fused multiply-adds.
bool LoopsFuse(const Context& context);
// Whether that shows in the product of these factors, so that their order matters too. It does not
// if one is real or imaginary.
bool DependsOnFusing(const Context& context, const AbstractValues& factors);
// Those loops have a second method for some strides and for single elements.
void ExpectUsualComplexPath(Context& context, const std::string& ufunc, DType dtype,
                            const AbstractValues& operands, const AbstractValue* target);

// Whether a ufunc's `reduce`, `accumulate` and `at` may have other bits than a call of it.
bool HasOtherBitsInMethods(const std::string& ufunc, DType dtype);

// NumPy's loop for `power` has exact forms for these, which it uses if the exponent is the same
// all along its innermost loop.
inline constexpr std::array kSpecialExponents = {2.0, 0.5, -1.0, 1.0, 0.0};

// A real scalar as a constant, if it is one of those.
Value* FixIfSpecial(Context& context, Value* exponent);

// `exponents` is an array that has been broadcast to the result's shape, whose axes have `order`.
void ExpectUsualPathOfPower(Context& context, Value* exponents, const ir::Axes& order);

}  // namespace stillframe::capture::numpy
