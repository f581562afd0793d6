// The remainders and the floor division of `InlineMath`. They take the same steps as
// `runtime::Remainder` and `runtime::FloorDivide`, and set aside the lanes with a huge quotient.
#include "codegen/llvm/math/inline_math.h"

namespace stillframe::codegen {

using llvm::Value;

// The floor of the rounded quotient is either correct or one too large. With the correct one, a
// fused multiply-add gives the remainder exactly.
InlineMath::Division InlineMath::Divide(Value* a, Value* b) {
  Value* scaled = Multiply(Abs(a), Real(std::ldexp(1, 2 - constants_.fraction_bits)));
  Value* extreme =
      Or(emit_.CreateFCmpOGE(scaled, Abs(b)), Or(Above(Abs(b), Huge()), Above(Abs(a), Huge())));
  a = SetAside(extreme, a, 0);
  b = SetAside(extreme, b, 1);
  Value* count = Floor(Over(Abs(a), Abs(b)));
  const auto left_by = [&](Value* times) { return Fma(Negate(times), Abs(b), Abs(a)); };
  count = Subtract(count, Select(Below(left_by(count), 0), Real(1), Real(0)));
  return {b, a, CopySign(left_by(count), a)};
}

// Whether the quotient, truncated towards zero, is above its floor.
Value* InlineMath::RoundsUp(const Division& division) {
  Value* signs = emit_.CreateXor(emit_.BitsOf(division.remainder), emit_.BitsOf(division.divisor));
  return emit_.CreateAnd(emit_.CreateIsNeg(signs), emit_.CreateNot(Equals(division.remainder, 0)));
}

Value* InlineMath::Fmod(Value* a, Value* b) { return Divide(a, b).remainder; }

Value* InlineMath::Remainder(Value* a, Value* b) {
  const Division division = Divide(a, b);
  return CopySign(Add(division.remainder, Select(RoundsUp(division), division.divisor, Real(0))),
                  b);
}

Value* InlineMath::FloorDivide(Value* a, Value* b) {
  const Division division = Divide(a, b);
  Value* quotient = Over(Subtract(division.dividend, division.remainder), division.divisor);
  quotient = Subtract(quotient, Select(RoundsUp(division), Real(1), Real(0)));
  Value* floor = Floor(quotient);
  Value* nearest = Add(floor, Select(Above(Subtract(quotient, floor), 0.5), Real(1), Real(0)));
  return CopySign(nearest, FromBits(emit_.CreateXor(emit_.BitsOf(a), emit_.BitsOf(b))));
}

}  // namespace stillframe::codegen
