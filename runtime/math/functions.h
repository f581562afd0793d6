// Lists the maths functions that compiled code imports: the C library's for scalars, and SLEEF's
// for vectors. They are X-macros, so that the compiler and the import table use the same lists.
#pragma once

// clang-format off
// X(name)
#define SF_UNARY_LIBM_FUNCTIONS(X)                                                              \
  X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) X(sin) X(cos) X(tan) X(asin) X(acos) \
  X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) X(cbrt) X(erf) X(erfc)
#define SF_BINARY_LIBM_FUNCTIONS(X) X(pow) X(atan2) X(hypot) X(fmod)

// X(name, SLEEF's bound on the error in tenths of an ULP)
#define SF_SLEEF_FUNCTIONS(X)                                                                   \
  X(exp, 10) X(exp2, 10) X(expm1, 10) X(log, 10) X(log2, 10) X(log10, 10) X(log1p, 10)          \
  X(sin, 10) X(cos, 10) X(tan, 35) X(asin, 35) X(acos, 35) X(atan, 35) X(sinh, 35) X(cosh, 35)  \
  X(tanh, 35) X(asinh, 10) X(acosh, 10) X(atanh, 10) X(cbrt, 10) X(pow, 10) X(atan2, 35)        \
  X(hypot, 05)
// clang-format on
