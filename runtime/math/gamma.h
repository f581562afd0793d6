// Implements `math.gamma` and `math.lgamma`.
//
// CPython does not take these from the C library, so getting its bits means following its method.
#pragma once

namespace stillframe::runtime {

// Between these bounds the results have CPython's bits. Elsewhere they are the C library's.
inline constexpr double kLeastGammaArgument = 1e-20;
inline constexpr double kMostGammaArgument = 140;
inline constexpr double kMostLogGammaArgument = 1e300;

double Gamma(double number);
double LogGamma(double number);

}  // namespace stillframe::runtime
