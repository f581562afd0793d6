// The logarithms of `InlineMath`, and the functions that are built on them: the inverse hyperbolic
// functions and the cube root.
#include "codegen/llvm/math/inline_math.h"

namespace stillframe::codegen {

using llvm::Value;

// Writes x = 2^k (1 + f) with 1 + f in [√½, √2), and uses log(1 + f) = 2 atanh(f / (2 + f)).
InlineMath::Logarithm InlineMath::ReduceLog(Value* x) {
  Value* bits = emit_.BitsOf(x);
  Value* power = emit_.CreateAShr(emit_.CreateSub(bits, emit_.BitsOf(Real(std::sqrt(0.5)))),
                                  constants_.fraction_bits);
  Value* f = Subtract(
      FromBits(emit_.CreateSub(bits, emit_.CreateShl(power, constants_.fraction_bits))), Real(1));
  Value* k = Subtract(FromBits(emit_.CreateAdd(emit_.BitsOf(Shifter()), power)), Shifter());
  Value* s = Over(f, Add(f, Real(2)));
  Value* z = Multiply(s, s);
  Value* half_square = Multiply(Multiply(f, Real(0.5)), f);
  Value* rest = Fma(s, Fma(z, Polynomial(z, constants_.log), half_square), Negate(half_square));
  // Taking the bits apart has turned a NaN into a number, so the NaN is put back.
  return {Select(emit_.CreateFCmpUNO(x, x), x, k), f, rest};
}

Value* InlineMath::SumLog(const Logarithm& parts, Value* small) {
  return Fma(parts.k, Real(constants_.ln2[0]),
             Add(parts.f, Fma(parts.k, Real(constants_.ln2[1]), small)));
}

Value* InlineMath::Log(Value* x) {
  SetAside(Or(Below(x, SmallestNormal()), Above(x, Huge())), x, 1);
  const Logarithm parts = ReduceLog(x);
  return SumLog(parts, parts.rest);
}

// Computes a logarithm to another base, in which `factor` and `of_two` are the logarithms of e and
// of 2. The rounding errors of the large terms are carried along, so that a power of the base gives
// a whole number. `of_two[0]` has few enough digits for its multiples to be exact.
Value* InlineMath::ScaledLog(Value* x, const Split& factor, const Split& of_two) {
  SetAside(Or(Below(x, SmallestNormal()), Above(x, Huge())), x, 1);
  const auto [k, f, rest] = ReduceLog(x);
  Value* whole = Multiply(k, Real(of_two[0]));
  Value* sum = Fma(f, Real(factor[0]), whole);
  Value* small = Fma(f, Real(factor[0]), Subtract(whole, sum));
  small = Fma(f, Real(factor[1]), Fma(k, Real(of_two[1]), small));
  return Add(sum, Fma(rest, Real(factor[0]), small));
}

// The argument must be finite and above -1. The rounding error of 1 + x is corrected to first
// order.
Value* InlineMath::ModestLog1p(Value* x) {
  Value* u = Add(x, Real(1));
  const Logarithm parts = ReduceLog(u);
  return SumLog(parts, Add(parts.rest, Over(Subtract(x, Subtract(u, Real(1))), u)));
}

Value* InlineMath::Log1p(Value* x) {
  return CopySign(
      ModestLog1p(SetAside(Or(emit_.CreateFCmpOLE(x, Real(-1)), Above(x, Huge())), x, 0)), x);
}

Value* InlineMath::Arcsinh(Value* x) {
  Value* a = SetAside(Above(Abs(x), std::sqrt(Huge())), Abs(x), 0);
  return CopySign(ModestLog1p(Fma(a, Over(a, Add(Sqrt(Fma(a, a, Real(1))), Real(1))), a)), x);
}

Value* InlineMath::Arccosh(Value* x) {
  x = SetAside(Or(Below(x, 1), Above(x, std::sqrt(Huge()))), x, 1);
  return ModestLog1p(Add(Subtract(x, Real(1)), Sqrt(Fma(x, x, Real(-1)))));
}

Value* InlineMath::Arctanh(Value* x) {
  Value* a = SetAside(emit_.CreateFCmpOGE(Abs(x), Real(1)), Abs(x), 0);
  return CopySign(Multiply(ModestLog1p(Over(Add(a, a), Subtract(Real(1), a))), Real(0.5)), x);
}

// Estimates the root as exp(log(x) / 3). One step of Newton's method, with a nearly exact residual,
// then corrects the last bits.
Value* InlineMath::Cbrt(Value* x) {
  Value* is_zero = Equals(x, 0);
  Value* a = Select(is_zero, Real(1), Abs(x));
  a = SetAside(Or(Below(a, SmallestNormal() * 0x1p60), Above(a, Huge())), a, 1);
  const Logarithm parts = ReduceLog(a);
  Value* root = Scale(ReduceExp(Multiply(SumLog(parts, parts.rest), Real(1.0 / 3))));
  Value* square = Multiply(root, root);
  Value* residual = Fma(Fma(root, root, Negate(square)), root, Fma(square, root, Negate(a)));
  return Select(is_zero, x, CopySign(Subtract(root, Over(residual, Multiply(square, Real(3)))), x));
}

}  // namespace stillframe::codegen
