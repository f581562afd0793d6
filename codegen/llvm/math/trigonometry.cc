// The trigonometric functions of `InlineMath`, and their inverses. The inverses are all computed as
// the angle of a point.
#include <numbers>

#include "codegen/llvm/math/inline_math.h"

namespace stillframe::codegen {

using llvm::Value;

InlineMath::Turn InlineMath::ReduceAngle(Value* x) {
  Value* r = SetAside(Above(Abs(x), constants_.trig_largest), Abs(x), 0);
  const auto [n, quadrant] = Round(r, 2 / std::numbers::pi);
  for (const double part : constants_.half_pi) r = Fma(n, Real(-part), r);
  Value* z = Multiply(r, r);
  return {Fma(Multiply(r, z), Polynomial(z, constants_.sin), r),
          Fma(z, Fma(z, Polynomial(z, constants_.cos), Real(-0.5)), Real(1)), quadrant};
}

// Negates `x` in the lanes where the top bit of `sign_bits` is set.
Value* InlineMath::FlipSign(Value* x, Value* sign_bits) {
  return FromBits(
      emit_.CreateXor(emit_.BitsOf(x), emit_.CreateAnd(sign_bits, emit_.BitsOf(Real(-0.0)))));
}

// The cosine is the sine a quarter turn later.
Value* InlineMath::ShiftedSine(Value* x, int quarter_turns) {
  auto [sine, cosine, quadrant] = ReduceAngle(x);
  quadrant = emit_.CreateAdd(quadrant, llvm::ConstantInt::get(quadrant->getType(), quarter_turns));
  Value* sign = emit_.CreateShl(quadrant, type_->getScalarSizeInBits() - 2);
  if (quarter_turns == 0) sign = emit_.CreateXor(sign, emit_.BitsOf(x));
  return FlipSign(Select(emit_.CreateIsNotNull(emit_.CreateAnd(quadrant, 1)), cosine, sine), sign);
}

Value* InlineMath::Tan(Value* x) {
  const auto [sine, cosine, quadrant] = ReduceAngle(x);
  Value* odd = emit_.CreateIsNotNull(emit_.CreateAnd(quadrant, 1));
  return FlipSign(Over(Select(odd, Negate(cosine), sine), Select(odd, sine, cosine)),
                  emit_.BitsOf(x));
}

// Returns the angle of a point, which must be neither huge nor near the origin. The angle within an
// octant is atan(low / high), or π/4 + atan((low - high) / (low + high)).
Value* InlineMath::Angle(Value* y, Value* x) {
  Value* steep = emit_.CreateFCmpOGT(Abs(y), Abs(x));
  Value* low = Select(steep, Abs(x), Abs(y));
  Value* high = Select(steep, Abs(y), Abs(x));
  Value* upper = emit_.CreateFCmpOGT(low, Multiply(high, Real(std::numbers::sqrt2 - 1)));
  Value* t =
      Over(Subtract(low, Select(upper, high, Real(0))), Add(high, Select(upper, low, Real(0))));
  Value* z = Multiply(t, t);
  Value* angle = Fma(Multiply(t, z), Polynomial(z, constants_.atan), t);
  // The result is `turns` π/2 ± angle.
  Value* backward = emit_.CreateIsNeg(emit_.BitsOf(x));
  Value* turns = Select(upper, Real(0.5), Real(0));
  turns = Select(steep, Subtract(Real(1), turns), turns);
  turns = Select(backward, Subtract(Real(2), turns), turns);
  angle = Select(emit_.CreateXor(steep, backward), Negate(angle), angle);
  angle = Fma(turns, Real(constants_.half_pi[0]), Fma(turns, Real(constants_.half_pi[1]), angle));
  return CopySign(angle, y);
}

Value* InlineMath::Arctan2(Value* y, Value* x) {
  const double tiny = SmallestNormal() * 0x1p60;
  Value* extreme = Or(Or(Above(Abs(x), Huge()), Above(Abs(y), Huge())),
                      emit_.CreateAnd(Below(Abs(x), tiny), Below(Abs(y), tiny)));
  Value* safe_y = SetAside(extreme, y, 0);
  return Angle(safe_y, SetAside(extreme, x, 1));
}

// Returns √(1 - x²). It also sets aside the lanes that are out of range, and updates `x` for them.
Value* InlineMath::OtherLeg(Value*& x) {
  x = SetAside(Above(Abs(x), 1), x, 0);
  return Sqrt(Fma(Negate(x), x, Real(1)));
}

Value* InlineMath::Arcsin(Value* x) {
  Value* cosine = OtherLeg(x);
  return Angle(x, cosine);
}

Value* InlineMath::Arccos(Value* x) {
  Value* sine = OtherLeg(x);
  return Angle(sine, x);
}

}  // namespace stillframe::codegen
