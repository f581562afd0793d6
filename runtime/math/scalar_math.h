// Provides the scalar functions that are too long to emit inline, so that compiled code calls them
// through the import table. They follow Python and NumPy where C's rules differ.
#pragma once

#include <cmath>
#include <cstdint>

namespace stillframe::runtime {

// Python's and NumPy's `%`: the result has the divisor's sign.
template <typename T>
T Remainder(T dividend, T divisor) {
  const T remainder = std::fmod(dividend, divisor);
  if (remainder == 0) return std::copysign(T{0}, divisor);
  return std::isless(divisor, T{0}) != std::isless(remainder, T{0}) ? remainder + divisor
                                                                    : remainder;
}

// Python's and NumPy's `//`, which agrees with `%` where `floor(a / b)` would not.
template <typename T>
T FloorDivide(T dividend, T divisor) {
  if (divisor == 0) return dividend / divisor;
  const T remainder = std::fmod(dividend, divisor);
  T quotient = (dividend - remainder) / divisor;
  if (remainder != 0 && std::isless(divisor, T{0}) != std::isless(remainder, T{0})) quotient -= 1;
  if (quotient == 0) return std::copysign(T{0}, dividend / divisor);
  const T floored = std::floor(quotient);
  return std::isgreater(quotient - floored, T{0.5}) ? floored + 1 : floored;
}

// Returns 1 if the power does not fit in 64 bits, and otherwise 0.
int64_t IntegerPowerOverflows(int64_t base, int64_t exponent);

// Python's `math` functions. Each returns -1 where Python raises, or the result does not fit.
int64_t IntegerSqrt(int64_t number);
int64_t Factorial(int64_t number);
int64_t Gcd(int64_t first, int64_t second);
int64_t Lcm(int64_t first, int64_t second);
int64_t Combinations(int64_t total, int64_t chosen);

// This is `math.ldexp`. The exponent must be a whole number.
double TimesPowerOfTwo(double number, double exponent);

// Says when an infinite result from finite operands is a division by zero, and not an overflow.
enum class Pole : int64_t { kNever, kAlways, kIfFirstIsZero, kDivision, kFloorDivision };
// Returns the errors that NumPy would report for an operation whose result is not finite.
uint32_t ClassifyFpError(double first, double second, double result, Pole pole);

// Recomputes the lanes whose bit is set with a scalar function of one argument, or of two if
// `second` is not null. This also raises the flags that the function should.
template <typename T>
void PatchLanes(void* function, const T* first, const T* second, T* results, uint64_t lanes) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = __builtin_ctzll(lanes);
    results[lane] = second == nullptr
                        ? reinterpret_cast<T (*)(T)>(function)(first[lane])
                        : reinterpret_cast<T (*)(T, T)>(function)(first[lane], second[lane]);
  }
}

// The length of a vector, rounded correctly in all but the rarest cases, as `math.hypot` is.
double Norm(double x, double y, double z);
// The same, but returns -1 where CPython's method might round the other way: next to a tie, or at a
// very large or very small magnitude.
double CertainNorm(double x, double y, double z);

}  // namespace stillframe::runtime
