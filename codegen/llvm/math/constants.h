// The constants and polynomials that inline_math.h uses, for float32 and for float64.
//
// Coefficients run from the highest power down. They are Chebyshev fits (mpmath's `chebyfit`, at 60
// digits). The function and the interval of each fit are given beside its member below.
#pragma once

#include <array>
#include <span>

namespace stillframe::codegen {

// A constant as the sum of a high part and a much smaller correction.
using Split = std::array<double, 2>;

struct MathConstants {
  int fraction_bits;
  int exponent_bias;
  Split ln2;
  std::array<double, 3> half_pi;
  Split log2_e;
  Split log10_e;
  Split log10_2;
  double exp_largest;            // Above this, exp may overflow.
  double exp_smallest;           // Below this, exp is 0.
  double trig_largest;           // Up to this, reduction by `half_pi` is fully accurate.
  double tanh_saturates;         // Above this, tanh is 1.
  std::span<const double> exp;   // (e^r - 1 - r) / r², |r| <= ln(2) / 2
  std::span<const double> sin;   // (sin(r) / r - 1) / z, z = r², |r| <= 1.02 π / 4
  std::span<const double> cos;   // (cos(r) - 1 + z / 2) / z², with z and r as for `sin`
  std::span<const double> log;   // (2 atanh(s) / s - 2) / z, z = s², |s| <= 3 - √8
  std::span<const double> atan;  // (atan(t) / t - 1) / z, z = t², |t| <= √2 - 1
};

namespace float64_fits {
inline constexpr std::array kExp = {0x1.1f7340dbc337ep-29,
                                    0x1.af4e554377204p-26,
                                    0x1.27e4db46cddd1p-22,
                                    0x1.71de01fdbf9cap-19,
                                    0x1.a01a01a6e1e2ap-16,
                                    0x1.a01a01abf85abp-13,
                                    0x1.6c16c16c162c3p-10,
                                    0x1.11111111100bep-7,
                                    0x1.5555555555556p-5,
                                    0x1.5555555555557p-3,
                                    0x1p-1};
inline constexpr std::array kSin = {
    -0x1.aaf4c3626bdd9p-41, 0x1.6121425bdd148p-33, -0x1.ae6453c4a3e65p-26, 0x1.71de3a5432adep-19,
    -0x1.a01a01a0197b6p-13, 0x1.1111111111110p-7,  -0x1.5555555555555p-3};
inline constexpr std::array kCos = {-0x1.905db35e3086ap-37, 0x1.1eeb3bafbb15dp-29,
                                    -0x1.27e4f9eb9238ep-22, 0x1.a01a019f2bd7bp-16,
                                    -0x1.6c16c16c168d0p-10, 0x1.5555555555555p-5};
inline constexpr std::array kLog = {
    0x1.2b5a8aca255fdp-3, 0x1.39fe31c77715cp-3, 0x1.7462b61242bb4p-3, 0x1.c71c62e0922bcp-3,
    0x1.2492492df5266p-2, 0x1.99999999952bfp-2, 0x1.5555555555558p-1};
inline constexpr std::array kAtan = {
    -0x1.3a17becee1f16p-6, 0x1.41582779ac536p-5, -0x1.a095f1348d5e3p-5, 0x1.dfe595fbcecdep-5,
    -0x1.10fa6d5c134a0p-4, 0x1.3b12624a748ddp-4, -0x1.745d0b2091602p-4, 0x1.c71c71850a87cp-4,
    -0x1.2492492435cefp-3, 0x1.9999999999346p-3, -0x1.5555555555555p-2};
}  // namespace float64_fits

namespace float32_fits {
inline constexpr std::array kExp = {0x1.6d117cp-10, 0x1.120be2p-7, 0x1.555518p-5, 0x1.5554dcp-3,
                                    0x1p-1};
inline constexpr std::array kSin = {0x1.6d939ap-19, -0x1.a01322p-13, 0x1.11110ep-7, -0x1.555556p-3};
inline constexpr std::array kCos = {0x1.9bacd6p-16, -0x1.6c128p-10, 0x1.555554p-5};
inline constexpr std::array kLog = {0x1.2ee6ecp-2, 0x1.997c2cp-2, 0x1.55555cp-1};
inline constexpr std::array kAtan = {-0x1.083c36p-4, 0x1.b80d6cp-4, -0x1.242014p-3, 0x1.99973p-3,
                                     -0x1.555554p-2};
}  // namespace float32_fits

inline constexpr MathConstants kFloat64Constants = {
    .fraction_bits = 52,
    .exponent_bias = 1023,
    .ln2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56},
    .half_pi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
    .log2_e = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56},
    .log10_e = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57},
    .log10_2 = {0x1.34413509f8000p-2, -0x1.80433b83b532ap-44},
    .exp_largest = 709,
    .exp_smallest = -746,
    .trig_largest = 0x1p30,
    .tanh_saturates = 20,
    .exp = float64_fits::kExp,
    .sin = float64_fits::kSin,
    .cos = float64_fits::kCos,
    .log = float64_fits::kLog,
    .atan = float64_fits::kAtan,
};

inline constexpr MathConstants kFloat32Constants = {
    .fraction_bits = 23,
    .exponent_bias = 127,
    .ln2 = {0x1.62e43p-1, -0x1.05c61p-29},
    .half_pi = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
    .log2_e = {0x1.715476p+0, 0x1.4ae0c0p-26},
    .log10_e = {0x1.bcb7b2p-2, -0x1.5b235ep-27},
    .log10_2 = {0x1.344000p-2, 0x1.3509f8p-18},
    .exp_largest = 88,
    .exp_smallest = -104,
    .trig_largest = 0x1p16,
    .tanh_saturates = 10,
    .exp = float32_fits::kExp,
    .sin = float32_fits::kSin,
    .cos = float32_fits::kCos,
    .log = float32_fits::kLog,
    .atan = float32_fits::kAtan,
};

}  // namespace stillframe::codegen
