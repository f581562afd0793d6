// Emits the maths functions of vector_math.h in line, as range reductions and polynomials.
//
// The code never raises the invalid, overflow or division flag. A lane is "set aside" if its
// argument should raise one, or lies where the formula does not hold. That lane computes something
// harmless, and the caller replaces its result with that of the scalar function. A NaN needs no
// such care, since it passes through arithmetic and quiet comparisons without raising a flag.
#pragma once

#include <cmath>

#include "codegen/llvm/emitter.h"
#include "codegen/llvm/math/constants.h"

namespace stillframe::codegen {

class InlineMath {
 public:
  using Value = llvm::Value;

  InlineMath(Emitter& emit, DType dtype, llvm::Type* type)
      : emit_(emit),
        type_(type),
        constants_(dtype == DType::kFloat32 ? kFloat32Constants : kFloat64Constants) {}

  // The mask of the lanes that were set aside, or null if there can be none.
  Value* set_aside() const { return set_aside_; }

  // exponentials.cc
  Value* Exp(Value* x);
  Value* Exp2(Value* x);
  Value* Expm1(Value* x);
  Value* Sinh(Value* x);
  Value* Cosh(Value* x);
  Value* Tanh(Value* x);

  // logarithms.cc
  Value* Log(Value* x);
  Value* Log2(Value* x) { return ScaledLog(x, constants_.log2_e, {1, 0}); }
  Value* Log10(Value* x) { return ScaledLog(x, constants_.log10_e, constants_.log10_2); }
  Value* Log1p(Value* x);
  Value* Arcsinh(Value* x);
  Value* Arccosh(Value* x);
  Value* Arctanh(Value* x);
  Value* Cbrt(Value* x);

  // powers.cc
  Value* Power(Value* x, Value* y);
  Value* Hypot(Value* x, Value* y);

  // trigonometry.cc
  Value* Sin(Value* x) { return ShiftedSine(x, 0); }
  Value* Cos(Value* x) { return ShiftedSine(x, 1); }
  Value* Tan(Value* x);
  Value* Arcsin(Value* x);
  Value* Arccos(Value* x);
  Value* Arctan(Value* x) { return Arctan2(x, Real(1)); }
  Value* Arctan2(Value* y, Value* x);

  // modulo.cc. These are exact.
  Value* Fmod(Value* a, Value* b);
  Value* Remainder(Value* a, Value* b);
  Value* FloorDivide(Value* a, Value* b);

 private:
  // A whole number, both as a float and as an integer.
  struct Rounded {
    Value* real;
    Value* integer;
  };
  // The number 2^power (1 + fraction).
  struct Exponential {
    Value* power;
    Value* fraction;
  };
  // The number k ln(2) + f + rest.
  struct Logarithm {
    Value* k;
    Value* f;
    Value* rest;
  };
  // The sine and cosine of what is left of |x| after subtracting `quadrant` quarter turns.
  struct Turn {
    Value* sine;
    Value* cosine;
    Value* quadrant;
  };
  struct Division {
    Value* divisor;
    Value* dividend;
    Value* remainder;  // With the dividend's sign.
  };

  // A number with twice the precision, as the sum of two floats.
  struct Pair {
    Value* high;
    Value* low;
  };

  Pair PreciseLog(Value* x);
  Value* PowerByRoot(Value* x, double exponent);
  Exponential ReduceExp(Value* x);
  Value* ExpFraction(Value* r);
  Value* Scale(const Exponential& exponential);
  Value* ModestExpm1(Value* x);
  Logarithm ReduceLog(Value* x);
  Value* SumLog(const Logarithm& parts, Value* small);
  Value* ScaledLog(Value* x, const Split& factor, const Split& of_two);
  Value* ModestLog1p(Value* x);
  Turn ReduceAngle(Value* x);
  Value* ShiftedSine(Value* x, int quarter_turns);
  Value* FlipSign(Value* x, Value* sign_bits);
  Value* OtherLeg(Value*& x);
  Value* Angle(Value* y, Value* x);
  Division Divide(Value* a, Value* b);
  Value* RoundsUp(const Division& division);

  // Sets aside the lanes of `mask`, and returns `x` with `harmless` in them.
  Value* SetAside(Value* mask, Value* x, double harmless) {
    set_aside_ = set_aside_ != nullptr && set_aside_ != mask ? Or(set_aside_, mask) : mask;
    return Select(mask, Real(harmless), x);
  }

  Value* Real(double number) { return llvm::ConstantFP::get(type_, number); }
  Value* Add(Value* a, Value* b) { return emit_.CreateFAdd(a, b); }
  Value* Subtract(Value* a, Value* b) { return emit_.CreateFSub(a, b); }
  Value* Multiply(Value* a, Value* b) { return emit_.CreateFMul(a, b); }
  Value* Over(Value* a, Value* b) { return emit_.CreateFDiv(a, b); }
  Value* Negate(Value* a) { return emit_.CreateFNeg(a); }
  Value* Above(Value* a, double limit) { return emit_.CreateFCmpOGT(a, Real(limit)); }
  Value* Below(Value* a, double limit) { return emit_.CreateFCmpOLT(a, Real(limit)); }
  Value* Equals(Value* a, double number) { return emit_.CreateFCmpOEQ(a, Real(number)); }
  Value* Or(Value* a, Value* b) { return emit_.CreateOr(a, b); }
  Value* Select(Value* mask, Value* a, Value* b) { return emit_.CreateSelect(mask, a, b); }
  Value* Abs(Value* a) { return emit_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, a); }
  Value* CopySign(Value* a, Value* sign) {
    return emit_.CreateBinaryIntrinsic(llvm::Intrinsic::copysign, a, sign);
  }
  Value* Sqrt(Value* a) {
    return emit_.CallFloat(llvm::Intrinsic::sqrt, llvm::Intrinsic::experimental_constrained_sqrt,
                           {a});
  }
  Value* Floor(Value* a) {
    return emit_.CallFloat(llvm::Intrinsic::floor, llvm::Intrinsic::experimental_constrained_floor,
                           {a});
  }
  Value* Fma(Value* a, Value* b, Value* c) {
    return emit_.CallFloat(llvm::Intrinsic::fma, llvm::Intrinsic::experimental_constrained_fma,
                           {a, b, c});
  }
  Value* FromBits(Value* bits) { return emit_.CreateBitCast(bits, type_); }
  double SmallestNormal() const { return std::ldexp(1, 1 - constants_.exponent_bias); }
  // A large number that can still be doubled without overflow.
  double Huge() const { return 1 / SmallestNormal(); }

  Value* Polynomial(Value* x, std::span<const double> coefficients) {
    Value* sum = Real(coefficients[0]);
    for (const double coefficient : coefficients.subspan(1)) sum = Fma(sum, x, Real(coefficient));
    return sum;
  }

  // Adding this to a small number rounds it, and leaves the integer in the low bits of the sum.
  Value* Shifter() { return Real(std::ldexp(1.5, constants_.fraction_bits)); }

  // Rounds `x * factor` to the nearest whole number.
  Rounded Round(Value* x, double factor) {
    Value* shifted = Fma(x, Real(factor), Shifter());
    return {Subtract(shifted, Shifter()),
            emit_.CreateSub(emit_.BitsOf(shifted), emit_.BitsOf(Shifter()))};
  }

  Value* PowerOfTwo(Value* power) {
    return FromBits(
        emit_.CreateAdd(emit_.CreateShl(power, constants_.fraction_bits), emit_.BitsOf(Real(1))));
  }

  Emitter& emit_;
  llvm::Type* type_;
  const MathConstants& constants_;
  Value* set_aside_ = nullptr;
};

}  // namespace stillframe::codegen
