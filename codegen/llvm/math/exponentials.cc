// The exponential and hyperbolic functions of `InlineMath`. They all reduce the argument by a
// multiple of ln(2), and evaluate one polynomial for the rest.
#include <numbers>

#include "codegen/llvm/math/inline_math.h"

namespace stillframe::codegen {

using llvm::Value;

// Computes e^r - 1, for |r| <= ln(2) / 2.
Value* InlineMath::ExpFraction(Value* r) {
  return Fma(Multiply(r, r), Polynomial(r, constants_.exp), r);
}

InlineMath::Exponential InlineMath::ReduceExp(Value* x) {
  const auto [n, power] = Round(x, std::numbers::log2e);
  for (const double part : constants_.ln2) x = Fma(n, Real(-part), x);
  return {power, ExpFraction(x)};
}

// Multiplies by the power of two in two steps, since for a subnormal result it is out of range.
Value* InlineMath::Scale(const Exponential& exponential) {
  Value* half = emit_.CreateAShr(exponential.power, 1);
  Value* scale = PowerOfTwo(half);
  return Multiply(Fma(exponential.fraction, scale, scale),
                  PowerOfTwo(emit_.CreateSub(exponential.power, half)));
}

Value* InlineMath::Exp(Value* x) {
  x = SetAside(Above(x, constants_.exp_largest), x, 0);
  Value* vanishes = Below(x, constants_.exp_smallest);
  return Select(vanishes, Real(0), Scale(ReduceExp(Select(vanishes, Real(0), x))));
}

Value* InlineMath::Exp2(Value* x) {
  x = SetAside(Above(x, constants_.exponent_bias), x, 0);
  Value* vanishes = Below(x, constants_.exp_smallest * std::numbers::log2e);
  x = Select(vanishes, Real(0), x);
  const auto [n, power] = Round(x, 1);
  return Select(vanishes, Real(0),
                Scale({power, ExpFraction(Multiply(Subtract(x, n), Real(std::numbers::ln2)))}));
}

// Computes e^x - 1, provided that e^x is a normal number.
Value* InlineMath::ModestExpm1(Value* x) {
  const auto [power, fraction] = ReduceExp(x);
  Value* scale = PowerOfTwo(power);
  return Fma(fraction, scale, Subtract(scale, Real(1)));
}

Value* InlineMath::Expm1(Value* x) {
  x = SetAside(Above(x, constants_.exp_largest), x, 0);
  const double saturated = -2 * constants_.tanh_saturates;
  return CopySign(ModestExpm1(Select(Below(x, saturated), Real(saturated), x)), x);
}

// This and `Tanh` are written in terms of q = e^|x| - 1, which avoids cancellation near zero.
Value* InlineMath::Sinh(Value* x) {
  Value* q = ModestExpm1(SetAside(Above(Abs(x), constants_.exp_largest), Abs(x), 0));
  return CopySign(Multiply(Add(q, Over(q, Add(q, Real(1)))), Real(0.5)), x);
}

Value* InlineMath::Cosh(Value* x) {
  Value* e = Scale(ReduceExp(SetAside(Above(Abs(x), constants_.exp_largest), Abs(x), 0)));
  return Fma(e, Real(0.5), Over(Real(0.5), e));
}

Value* InlineMath::Tanh(Value* x) {
  Value* magnitude =
      Select(Above(Abs(x), constants_.tanh_saturates), Real(constants_.tanh_saturates), Abs(x));
  Value* q = ModestExpm1(Add(magnitude, magnitude));
  return CopySign(Over(q, Add(q, Real(2))), x);
}

}  // namespace stillframe::codegen
