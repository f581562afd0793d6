// The power function and `hypot` of `InlineMath`. A general power is computed as exp(y log(x)).
#include <numbers>
#include <vector>

#include "codegen/llvm/math/inline_math.h"
#include "llvm/IR/PatternMatch.h"

namespace stillframe::codegen {

using llvm::Value;

// The exponent of a power multiplies the error of the logarithm, which therefore needs ten more
// bits than a float has. So the large terms of k ln(2) + 2s + 2s³/3 + …, with s = f / (2 + f), are
// each kept as a pair of floats.
InlineMath::Pair InlineMath::PreciseLog(Value* x) {
  const bool is_double = type_->getScalarType()->isDoubleTy();
  const auto product = [&](Pair a, Pair b) {
    Value* high = Multiply(a.high, b.high);
    return Pair{high, Fma(a.high, b.low, Fma(a.low, b.high, Fma(a.high, b.high, Negate(high))))};
  };
  // `a` must be the larger in magnitude, or zero.
  const auto sum = [&](Pair a, Pair b) {
    Value* high = Add(a.high, b.high);
    return Pair{high, Add(Add(Subtract(a.high, high), b.high), Add(a.low, b.low))};
  };
  const auto constant = [&](long double number) {
    const double high = is_double ? static_cast<double>(number) : static_cast<float>(number);
    return Pair{Real(high), Real(static_cast<double>(number - high))};
  };
  const Logarithm parts = ReduceLog(x);
  Value* divisor = Add(parts.f, Real(2));
  Value* lost = Add(Subtract(Real(2), divisor), parts.f);
  Value* inverse = Over(Real(1), divisor);
  Value* first = Multiply(parts.f, inverse);
  const Pair s = {
      first, Multiply(Fma(Negate(first), lost, Fma(Negate(first), divisor, parts.f)), inverse)};
  Value* z = Multiply(first, first);
  const Pair square = {z, Fma(Add(first, first), s.low, Fma(first, first, Negate(z)))};
  std::vector<double> series;
  for (int odd = is_double ? 25 : 11; odd >= 5; odd -= 2) series.push_back(2.0 / odd);
  const Pair thirds = constant(2.0L / 3);
  const Pair factor = sum(thirds, {Multiply(z, Polynomial(z, series)), Real(0)});
  const Pair fraction =
      sum({Add(first, first), Add(s.low, s.low)}, product(product(square, s), factor));
  const Pair ln2 = constant(std::numbers::ln2_v<long double>);
  Value* whole = Multiply(parts.k, ln2.high);
  return sum({whole, Fma(parts.k, ln2.low, Fma(parts.k, ln2.high, Negate(whole)))}, fraction);
}

// The exponents -1.5, -0.5 and 1.5 need only a square root, at a fraction of the general cost.
Value* InlineMath::PowerByRoot(Value* x, double exponent) {
  const double largest = std::sqrt(Huge());
  Value* vanishes = Equals(x, exponent > 0 ? 0 : INFINITY);
  x = Select(vanishes, Real(1), x);
  x = SetAside(Or(Below(x, 1 / largest), Above(x, largest)), x, 1);
  Value* power = exponent == -0.5 ? Sqrt(x) : Multiply(x, Sqrt(x));
  return Select(vanishes, Real(0), exponent > 0 ? power : Over(Real(1), power));
}

Value* InlineMath::Power(Value* x, Value* y) {
  for (const double exponent : {-1.5, -0.5, 1.5})
    if (llvm::PatternMatch::match(y, llvm::PatternMatch::m_SpecificFP(exponent)))
      return PowerByRoot(x, exponent);
  const auto is_whole = [&](Value* number) { return emit_.CreateFCmpOEQ(Floor(number), number); };
  Value* vanishes = emit_.CreateAnd(Equals(x, 0), Above(y, 0));
  Value* base = Select(vanishes, Real(1), Abs(x));
  Value* is_odd = emit_.CreateAnd(is_whole(y), emit_.CreateNot(is_whole(Multiply(y, Real(0.5)))));
  Value* is_unusual = Or(Or(Below(base, SmallestNormal()), Above(base, Huge())),
                         Or(emit_.CreateAnd(Below(x, 0), emit_.CreateNot(is_whole(y))),
                            Or(Above(Abs(y), std::sqrt(Huge())), emit_.CreateFCmpUNO(x, y))));
  const Pair log = PreciseLog(SetAside(is_unusual, base, 1));
  y = SetAside(is_unusual, y, 0);
  Value* high = Multiply(y, log.high);
  Value* low = Fma(y, log.low, Fma(y, log.high, Negate(high)));
  Value* is_extreme =
      Or(Above(high, constants_.exp_largest - 1), Below(high, constants_.exp_smallest));
  Value* underflows = Below(high, constants_.exp_smallest - 1);
  SetAside(emit_.CreateAnd(is_extreme, emit_.CreateNot(underflows)), high, 0);
  Value* rest = Select(is_extreme, Real(0), high);
  const auto [n, power] = Round(rest, std::numbers::log2e);
  for (const double part : constants_.ln2) rest = Fma(n, Real(-part), rest);
  Value* magnitude = Scale({power, ExpFraction(Add(rest, Select(is_extreme, Real(0), low)))});
  return CopySign(Select(Or(vanishes, underflows), Real(0), magnitude), Select(is_odd, x, Real(1)));
}

Value* InlineMath::Hypot(Value* x, Value* y) {
  Value* larger = Select(emit_.CreateFCmpOGT(Abs(x), Abs(y)), Abs(x), Abs(y));
  Value* is_tiny =
      emit_.CreateAnd(Below(larger, std::sqrt(SmallestNormal()) * 0x1p30), Above(larger, 0));
  Value* is_unusual = Or(Or(is_tiny, Above(larger, std::sqrt(Huge()))), emit_.CreateFCmpUNO(x, y));
  x = SetAside(is_unusual, x, 0);
  y = SetAside(is_unusual, y, 0);
  return Sqrt(Fma(x, x, Multiply(y, y)));
}

}  // namespace stillframe::codegen
