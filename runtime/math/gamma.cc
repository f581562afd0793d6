// Lanczos's approximation, with the 13 terms that Boost.Math has published and CPython uses. Each
// operation is rounded where CPython rounds it, so nothing here may be regrouped.
#include "runtime/math/gamma.h"

#include <array>
#include <cmath>
#include <ranges>

namespace stillframe::runtime {
namespace {

constexpr double kShift = 6.024680040776729583740234375;
// Up to the factorial of this number, every product is exact in a double.
constexpr double kLargestExactFactor = 22;

struct Coefficient {
  double numerator;
  double denominator;
};
// The coefficients of a quotient of two polynomials, from the constant term up.
constexpr std::array<Coefficient, 13> kCoefficients = {{{23531376880.410759688572, 0},
                                                        {42919803642.649098768958, 39916800},
                                                        {35711959237.355668049440, 120543840},
                                                        {17921034426.037209699920, 150917976},
                                                        {6039542586.3520280050643, 105258076},
                                                        {1439720407.3117216736632, 45995730},
                                                        {248874557.86205415651146, 13339535},
                                                        {31426415.585400194380614, 2637558},
                                                        {2876370.6289353724412254, 357423},
                                                        {186056.26539522349504029, 32670},
                                                        {8071.6720023658162106380, 1925},
                                                        {210.82427775157934587251, 66},
                                                        {2.5066282746310002701649, 1}}};

double LanczosSum(double x) {
  Coefficient sum = {0, 0};
  if (x < 5) {
    for (const auto& [numerator, denominator] : std::views::reverse(kCoefficients))
      sum = {(sum.numerator * x) + numerator, (sum.denominator * x) + denominator};
  } else {  // In powers of 1 / x, which cannot overflow.
    for (const auto& [numerator, denominator] : kCoefficients)
      sum = {(sum.numerator / x) + numerator, (sum.denominator / x) + denominator};
  }
  return sum.numerator / sum.denominator;
}

}  // namespace

double Gamma(double number) {
  const bool is_in_range = number >= kLeastGammaArgument && number < kMostGammaArgument;
  if (!is_in_range) return std::tgamma(number);
  if (number == std::floor(number) && number <= kLargestExactFactor + 1) {
    double factorial = 1;
    for (int factor = 2; factor < number; ++factor) factorial *= factor;
    return factorial;
  }
  constexpr double kOffset = kShift - 0.5;
  const double base = number + kOffset;
  // The rounding error of that sum is compensated to first order.
  const double excess = number > kOffset ? (base - number) - kOffset : (base - kOffset) - number;
  const double scale = LanczosSum(number) / std::exp(base);
  return (scale + (excess * kShift / base * scale)) * std::pow(base, number - 0.5);
}

double LogGamma(double number) {
  const bool is_in_range = number >= kLeastGammaArgument && number < kMostLogGammaArgument;
  // Unlike `lgamma`, this writes no global.
  if (int sign = 0; !is_in_range) return lgamma_r(number, &sign);
  if (number == 1 || number == 2) return 0;
  return (std::log(LanczosSum(number)) - kShift) +
         ((number - 0.5) * (std::log(number + kShift - 0.5) - 1));
}

}  // namespace stillframe::runtime
