#include "runtime/math/scalar_math.h"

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

uint32_t ClassifyFpError(double first, double second, double result, Pole pole) {
  if (std::isnan(result)) return std::isnan(first) || std::isnan(second) ? 0 : kInvalid;
  if (!std::isinf(result) || !std::isfinite(first) || !std::isfinite(second)) return 0;
  const bool at_pole = pole == Pole::kAlways || (pole == Pole::kIfFirstIsZero && first == 0) ||
                       (pole >= Pole::kDivision && second == 0);
  if (at_pole) return kDivideByZero;
  // NumPy goes on to subtract the infinite quotient from its floor.
  return pole == Pole::kFloorDivision ? kOverflow | kInvalid : kOverflow;
}

}  // namespace stillframe::runtime
