// Implements division, square roots and rounding, for which the scalar unit has no instructions.
// LLVM emits calls for them, and the firmware has no C library. Each result is correctly rounded.
#include <cstdint>

namespace stillframe::firmware {
namespace {

constexpr int kFractionBits = 52;
constexpr int kBias = 1023;
constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr uint64_t kLeadingBit = uint64_t{1} << kFractionBits;

template <typename Unsigned>
Unsigned DivideUnsigned(Unsigned& rest, Unsigned divisor) {
  if (rest < divisor) return 0;
  Unsigned quotient = 0;
  int shift = __builtin_clzg(divisor) - __builtin_clzg(rest);
  for (divisor <<= shift; shift >= 0; --shift, divisor >>= 1) {
    const bool fits = rest >= divisor;
    rest -= fits ? divisor : 0;
    quotient = (quotient << 1) | (fits ? 1 : 0);
  }
  return quotient;
}

template <typename Integer>
Integer Divide(Integer dividend, Integer divisor, bool gives_remainder) {
  using Unsigned = __make_unsigned(Integer);
  const auto signed_as = [](Unsigned number, bool is_negative) {
    return is_negative ? -number : number;
  };
  Unsigned rest = signed_as(dividend, dividend < 0);
  const Unsigned quotient = DivideUnsigned(rest, signed_as(divisor, divisor < 0));
  return gives_remainder ? signed_as(rest, dividend < 0)
                         : signed_as(quotient, (dividend < 0) != (divisor < 0));
}

uint64_t BitsOf(double number) { return __builtin_bit_cast(uint64_t, number); }
double WithBits(uint64_t bits) { return __builtin_bit_cast(double, bits); }

// A magnitude that is finite and not zero, as `digits` times 2 to the `exponent - 52`.
struct Unpacked {
  explicit Unpacked(double number) {
    const uint64_t bits = BitsOf(number) & ~kSignBit;
    const int field = static_cast<int>(bits >> kFractionBits);
    const int shift = field != 0 ? 0 : __builtin_clzg(bits) - (63 - kFractionBits);
    digits = field != 0 ? (bits & (kLeadingBit - 1)) | kLeadingBit : bits << shift;
    exponent = (field != 0 ? field : 1) - kBias - shift;
  }

  uint64_t digits;
  int exponent;
};

// Rounds to nearest even, and returns the bits of the double. `digits` has one bit more than fits,
// and `is_inexact` says whether any lower bit was set.
uint64_t Round(uint64_t digits, bool is_inexact, int exponent) {
  if (exponent > kBias) return BitsOf(__builtin_inf());
  const int lost = 1 - kBias - exponent;
  if (lost > 60) return 0;
  if (lost > 0) {
    is_inexact |= (digits & ((uint64_t{1} << lost) - 1)) != 0;
    digits >>= lost;
    exponent += lost;
  }
  const bool goes_up = (digits & 1) != 0 && (is_inexact || (digits & 2) != 0);
  return (static_cast<uint64_t>(exponent + kBias - 1) << kFractionBits) + (digits >> 1) +
         (goes_up ? 1 : 0);
}

bool IsOrdinary(double number) { return number != 0 && __builtin_isfinite(number); }

double Quotient(double dividend, double divisor) {
  if (!IsOrdinary(dividend) || !IsOrdinary(divisor)) {
    const double inverse = divisor == 0 ? __builtin_inf() : __builtin_isinf(divisor) ? 0.0 : 1.0;
    return __builtin_isnan(divisor) ? divisor : dividend * __builtin_copysign(inverse, divisor);
  }
  Unpacked rest(dividend);
  const Unpacked part(divisor);
  if (rest.digits < part.digits) {
    rest.digits <<= 1;
    --rest.exponent;
  }
  uint64_t digits = 0;
  for (int bit = 0; bit < kFractionBits + 2; ++bit) {
    const bool fits = rest.digits >= part.digits;
    rest.digits = (rest.digits - (fits ? part.digits : 0)) << 1;
    digits = (digits << 1) | (fits ? 1 : 0);
  }
  return WithBits(Round(digits, rest.digits != 0, rest.exponent - part.exponent) |
                  ((BitsOf(dividend) ^ BitsOf(divisor)) & kSignBit));
}

double Root(double number) {
  if (number < 0) return __builtin_nan("");
  if (!IsOrdinary(number)) return number;
  const Unpacked square(number);
  uint64_t rest = square.digits << (1 + (square.exponent & 1));
  uint64_t digits = 0;
  for (uint64_t bit = kLeadingBit << 1; bit != 0; bit >>= 1, rest <<= 1) {
    if ((2 * digits) + bit > rest) continue;
    rest -= (2 * digits) + bit;
    digits += bit;
  }
  return WithBits(Round(digits, rest != 0, square.exponent >> 1));
}

double Nearest(double number) {
  const double magnitude = __builtin_fabs(number);
  return magnitude < 0x1p52 ? __builtin_copysign((magnitude + 0x1p52) - 0x1p52, number) : number;
}

double Floor(double number) {
  const double nearest = Nearest(number);
  return nearest > number ? nearest - 1 : nearest;
}

double Ceiling(double number) { return -Floor(-number); }
double Truncated(double number) {
  return __builtin_copysign(Floor(__builtin_fabs(number)), number);
}

}  // namespace

// LLVM calls these by their standard names. A float's result is computed as a double and rounded
// again, which for these operations is still correctly rounded.
// NOLINTBEGIN(clang-diagnostic-reserved-identifier,readability-identifier-naming)
extern "C" {

#define SF_DIVISION(Integer, quotient, remainder)                                    \
  Integer __hexagon_##quotient(Integer a, Integer b) { return Divide(a, b, false); } \
  Integer __hexagon_##remainder(Integer a, Integer b) { return Divide(a, b, true); }
SF_DIVISION(int32_t, divsi3, modsi3)
SF_DIVISION(uint32_t, udivsi3, umodsi3)
SF_DIVISION(int64_t, divdi3, moddi3)
SF_DIVISION(uint64_t, udivdi3, umoddi3)

#define SF_UNARY(name, Function)                \
  double name(double x) { return Function(x); } \
  float name##f(float x) { return static_cast<float>(Function(x)); }
SF_UNARY(sqrt, Root)
SF_UNARY(nearbyint, Nearest)
SF_UNARY(floor, Floor)
SF_UNARY(ceil, Ceiling)
SF_UNARY(trunc, Truncated)

double __hexagon_divdf3(double a, double b) { return Quotient(a, b); }
float __hexagon_divsf3(float a, float b) { return static_cast<float>(Quotient(a, b)); }
double __hexagon_sqrtdf2(double x) { return Root(x); }
float __hexagon_sqrtf(float x) { return sqrtf(x); }

}  // extern "C"
// NOLINTEND(clang-diagnostic-reserved-identifier,readability-identifier-naming)

}  // namespace stillframe::firmware
