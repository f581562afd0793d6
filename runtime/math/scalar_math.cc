#include "runtime/math/scalar_math.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/math/fp_errors.h"

namespace stillframe::runtime {

int64_t IntegerPowerOverflows(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent >>= 1) {
    if ((exponent & 1) != 0 && __builtin_mul_overflow(result, base, &result)) return 1;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return 1;
  }
  return 0;
}

int64_t IntegerSqrt(int64_t number) {
  if (number < 0) return -1;
  // Rounding to a double can make the root one too large, and no more.
  const auto root = static_cast<uint64_t>(std::sqrt(static_cast<double>(number)));
  return static_cast<int64_t>(std::cmp_greater(root * root, number) ? root - 1 : root);
}

int64_t Factorial(int64_t number) {
  if (number < 0 || number > 20) return -1;
  return number == 0 ? 1 : number * Factorial(number - 1);
}

int64_t Gcd(int64_t first, int64_t second) {
  return first == INT64_MIN || second == INT64_MIN ? -1 : std::gcd(first, second);
}

int64_t Lcm(int64_t first, int64_t second) {
  const int64_t divisor = Gcd(first, second);
  if (divisor <= 0) return divisor;
  int64_t multiple = 0;
  return __builtin_mul_overflow(std::abs(first) / divisor, std::abs(second), &multiple) ? -1
                                                                                        : multiple;
}

int64_t Combinations(int64_t total, int64_t chosen) {
  if (total < 0 || chosen < 0) return -1;
  __int128 count = chosen <= total ? 1 : 0;
  for (int64_t i = 0; i < std::min(chosen, total - chosen); ++i) {
    count = count * (total - i) / (i + 1);
    if (count > INT64_MAX) return -1;
  }
  return static_cast<int64_t>(count);
}

double TimesPowerOfTwo(double number, double exponent) {
  return std::ldexp(number, static_cast<int>(std::clamp(exponent, -1e6, 1e6)));
}

uint32_t ClassifyFpError(double first, double second, double result, Pole pole) {
  if (std::isnan(result)) return std::isnan(first) || std::isnan(second) ? 0 : kInvalid;
  if (!std::isinf(result) || !std::isfinite(first) || !std::isfinite(second)) return 0;
  const bool at_pole = pole == Pole::kAlways || (pole == Pole::kIfFirstIsZero && first == 0) ||
                       (pole >= Pole::kDivision && second == 0);
  if (at_pole) return kDivideByZero;
  // NumPy goes on to subtract the infinite quotient from its floor.
  return pole == Pole::kFloorDivision ? kOverflow | kInvalid : kOverflow;
}

namespace {

bool IsModerate(double size) { return size >= 0x1p-400 && size <= 0x1p400; }

// Returns the rounded norm and a small correction to it. The squares and their rounding errors must
// neither overflow nor underflow.
std::pair<double, double> NormInTwoParts(double x, double y, double z) {
  double sum = 0;
  double error = 0;
  for (const double part : {x, y, z}) {
    const double square = part * part;
    const double total = sum + square;
    error +=
        std::fma(part, part, -square) + ((std::max(sum, square) - total) + std::min(sum, square));
    sum = total;
  }
  const double root = std::sqrt(sum);
  return {root, (std::fma(-root, root, sum) + error) / (2 * root)};
}

}  // namespace

double Norm(double x, double y, double z) {
  const double largest = std::max({std::abs(x), std::abs(y), std::abs(z)});
  if (!std::isfinite(x) || !std::isfinite(y) || !std::isfinite(z))
    return std::hypot(std::hypot(x, y), z);
  if (largest == 0) return 0;
  if (!IsModerate(largest)) {
    const double scale = largest > 1 ? 0x1p-700 : 0x1p700;
    return Norm(x * scale, y * scale, z * scale) / scale;
  }
  const auto [root, rest] = NormInTwoParts(x, y, z);
  return root + rest;
}

double CertainNorm(double x, double y, double z) {
  const double largest = std::max({std::abs(x), std::abs(y), std::abs(z)});
  if (largest == 0 || !std::isfinite(x + y + z))
    return std::isfinite(largest) && largest > 0x1p400 ? -1 : Norm(x, y, z);
  if (!IsModerate(largest)) return -1;
  const auto [root, rest] = NormInTwoParts(x, y, z);
  return root + (rest * (1 - 0x1p-30)) == root + (rest * (1 + 0x1p-30)) ? root + rest : -1;
}

}  // namespace stillframe::runtime
