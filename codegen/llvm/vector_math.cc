#include "codegen/llvm/vector_math.h"

#include <cmath>
#include <numbers>

#include "codegen/llvm/library_math.h"
#include "codegen/llvm/math_constants.h"

namespace stillframe::codegen {
namespace {

using ir::Op;
using llvm::Value;

// A NaN needs no care below: it passes through arithmetic and quiet comparisons without a flag.
class InlineMath {
 public:
  InlineMath(Emitter& emit, Op op, DType dtype, llvm::ArrayRef<Value*> operands)
      : emit_(emit),
        op_(op),
        dtype_(dtype),
        operands_(operands),
        type_(operands[0]->getType()),
        constants_(dtype == DType::kFloat32 ? kFloat32Constants : kFloat64Constants) {}

  Value* Exp(Value* x) {
    Value* special = emit_.CreateFCmpOGT(x, Real(constants_.exp_largest));
    Value* vanishes = emit_.CreateFCmpOLT(x, Real(constants_.exp_smallest));
    const auto [power, fraction] = ReduceExp(Select(emit_.CreateOr(special, vanishes), Real(0), x));
    // In two steps, since the power of a subnormal result is itself out of range.
    Value* half = emit_.CreateAShr(power, 1);
    Value* scale = PowerOfTwo(half);
    Value* result = Multiply(Fma(fraction, scale, scale), PowerOfTwo(emit_.CreateSub(power, half)));
    return Patch(special, Select(vanishes, Real(0), result));
  }

  // tanh(x) = q / (q + 2) with q = e^2x - 1, which does not cancel.
  Value* Tanh(Value* x) {
    Value* limit = Real(constants_.tanh_saturates);
    Value* magnitude = Select(emit_.CreateFCmpOGT(Abs(x), limit), limit, Abs(x));
    const auto [power, fraction] = ReduceExp(Add(magnitude, magnitude));
    Value* scale = PowerOfTwo(power);
    Value* q = Fma(fraction, scale, Subtract(scale, Real(1)));
    return CopySign(emit_.CreateFDiv(q, Add(q, Real(2))), x);
  }

  // x = 2^k (1 + f) with 1 + f in [√½, √2), and log(1 + f) = 2 atanh(f / (2 + f)).
  Value* Log(Value* x) {
    Value* special = emit_.CreateOr(emit_.CreateFCmpOLT(x, Real(SmallestNormal())),
                                    emit_.CreateFCmpOEQ(x, llvm::ConstantFP::getInfinity(type_)));
    Value* bits = emit_.BitsOf(x);
    Value* power = emit_.CreateAShr(emit_.CreateSub(bits, emit_.BitsOf(Real(std::sqrt(0.5)))),
                                    constants_.fraction_bits);
    Value* scaled = emit_.CreateSub(bits, emit_.CreateShl(power, constants_.fraction_bits));
    Value* f = Subtract(emit_.CreateBitCast(scaled, type_), Real(1));
    Value* k = Subtract(emit_.CreateBitCast(emit_.CreateAdd(emit_.BitsOf(Shifter()), power), type_),
                        Shifter());
    Value* s = emit_.CreateFDiv(f, Add(f, Real(2)));
    Value* z = Multiply(s, s);
    Value* half_square = Multiply(Multiply(f, Real(0.5)), f);
    Value* small = Fma(s, Fma(z, Polynomial(z, constants_.log), half_square),
                       Multiply(k, Real(constants_.ln2[1])));
    Value* result = Fma(k, Real(constants_.ln2[0]), Subtract(f, Subtract(half_square, small)));
    return Patch(special, Select(emit_.CreateFCmpUNO(x, x), x, result));
  }

  // The cosine is the sine a quarter of a turn on.
  Value* Sin(Value* x, int quarter_turns) {
    Value* special = emit_.CreateFCmpOGT(Abs(x), Real(constants_.trig_largest));
    Value* r = Select(special, Real(0), Abs(x));
    auto [n, quadrant] = Round(r, 2 / std::numbers::pi);
    for (const double part : constants_.half_pi) r = Fma(n, Real(-part), r);
    Value* z = Multiply(r, r);
    Value* sine = Fma(Multiply(r, z), Polynomial(z, constants_.sin), r);
    Value* cosine = Fma(z, Fma(z, Polynomial(z, constants_.cos), Real(-0.5)), Real(1));
    quadrant =
        emit_.CreateAdd(quadrant, llvm::ConstantInt::get(quadrant->getType(), quarter_turns));
    Value* result = Select(emit_.CreateIsNotNull(emit_.CreateAnd(quadrant, 1)), cosine, sine);
    const unsigned top_bit = type_->getScalarSizeInBits() - 1;
    Value* sign = emit_.CreateShl(quadrant, top_bit - 1);
    if (quarter_turns == 0) sign = emit_.CreateXor(sign, emit_.BitsOf(x));
    sign = emit_.CreateAnd(sign, uint64_t{1} << top_bit);
    return Patch(special, emit_.CreateBitCast(emit_.CreateXor(emit_.BitsOf(result), sign), type_));
  }

  // The angle within an octant is atan(low / high), or π/4 + atan((low - high) / (low + high)).
  Value* Arctan2(Value* y, Value* x) {
    Value* steep = emit_.CreateFCmpOGT(Abs(y), Abs(x));
    Value* low = Select(steep, Abs(x), Abs(y));
    Value* high = Select(steep, Abs(y), Abs(x));
    Value* special = emit_.CreateOr(emit_.CreateFCmpOGT(high, Real(1 / SmallestNormal())),
                                    emit_.CreateFCmpOLT(high, Real(SmallestNormal() * 0x1p60)));
    high = Select(special, Real(1), high);
    low = Select(special, Real(0), low);
    Value* upper = emit_.CreateFCmpOGT(low, Multiply(high, Real(std::numbers::sqrt2 - 1)));
    Value* t = emit_.CreateFDiv(Subtract(low, Select(upper, high, Real(0))),
                                Add(high, Select(upper, low, Real(0))));
    Value* z = Multiply(t, t);
    Value* angle = Fma(Multiply(t, z), Polynomial(z, constants_.atan), t);
    // The result is `turns` π/2 ± angle.
    Value* backward = emit_.CreateIsNeg(emit_.BitsOf(x));
    Value* turns = Select(upper, Real(0.5), Real(0));
    turns = Select(steep, Subtract(Real(1), turns), turns);
    turns = Select(backward, Subtract(Real(2), turns), turns);
    angle = Select(emit_.CreateXor(steep, backward), emit_.CreateFNeg(angle), angle);
    angle = Fma(turns, Real(constants_.half_pi[0]), Fma(turns, Real(constants_.half_pi[1]), angle));
    return Patch(special, CopySign(angle, y));
  }

  Value* Real(double number) { return llvm::ConstantFP::get(type_, number); }

 private:
  struct Rounded {
    Value* real;
    Value* integer;
  };
  struct ReducedExp {
    Value* power;
    Value* fraction;
  };

  Value* Add(Value* a, Value* b) { return emit_.CreateFAdd(a, b); }
  Value* Subtract(Value* a, Value* b) { return emit_.CreateFSub(a, b); }
  Value* Multiply(Value* a, Value* b) { return emit_.CreateFMul(a, b); }
  Value* Select(Value* mask, Value* a, Value* b) { return emit_.CreateSelect(mask, a, b); }
  Value* Abs(Value* a) { return emit_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, a); }
  Value* CopySign(Value* a, Value* sign) {
    return emit_.CreateBinaryIntrinsic(llvm::Intrinsic::copysign, a, sign);
  }
  Value* Fma(Value* a, Value* b, Value* c) {
    return emit_.CallFloat(llvm::Intrinsic::fma, llvm::Intrinsic::experimental_constrained_fma,
                           {a, b, c});
  }
  double SmallestNormal() const { return std::ldexp(1, 1 - constants_.exponent_bias); }

  Value* Polynomial(Value* x, std::span<const double> coefficients) {
    Value* sum = Real(coefficients[0]);
    for (const double coefficient : coefficients.subspan(1)) sum = Fma(sum, x, Real(coefficient));
    return sum;
  }

  // Adding this leaves a small number's nearest integer in the low bits.
  Value* Shifter() { return Real(std::ldexp(1.5, constants_.fraction_bits)); }

  Rounded Round(Value* x, double factor) {
    Value* shifted = Fma(x, Real(factor), Shifter());
    return {Subtract(shifted, Shifter()),
            emit_.CreateSub(emit_.BitsOf(shifted), emit_.BitsOf(Shifter()))};
  }

  Value* PowerOfTwo(Value* power) {
    Value* bits =
        emit_.CreateAdd(emit_.CreateShl(power, constants_.fraction_bits), emit_.BitsOf(Real(1)));
    return emit_.CreateBitCast(bits, type_);
  }

  // e^x = 2^power (1 + fraction)
  ReducedExp ReduceExp(Value* x) {
    const auto [n, power] = Round(x, std::numbers::log2e);
    Value* r = x;
    for (const double part : constants_.ln2) r = Fma(n, Real(-part), r);
    return {power, Fma(Multiply(r, r), Polynomial(r, constants_.exp), r)};
  }

  Value* Patch(Value* special, Value* results) {
    return PatchLanes(emit_, op_, dtype_, operands_, results, special);
  }

  Emitter& emit_;
  Op op_;
  DType dtype_;
  llvm::ArrayRef<Value*> operands_;
  llvm::Type* type_;
  const MathConstants& constants_;
};

}  // namespace

Value* EmitMathFunction(Emitter& emit, Op op, DType dtype, llvm::ArrayRef<Value*> operands) {
  // The range reductions are exact only with a fused multiply-add.
  if (!emit.unit().has_fma) return CallLibrary(emit, op, dtype, operands);
  InlineMath math(emit, op, dtype, operands);
  switch (op) {
    case Op::kExp:
      return math.Exp(operands[0]);
    case Op::kLog:
      return math.Log(operands[0]);
    case Op::kSin:
      return math.Sin(operands[0], 0);
    case Op::kCos:
      return math.Sin(operands[0], 1);
    case Op::kTanh:
      return math.Tanh(operands[0]);
    case Op::kArctan:
      return math.Arctan2(operands[0], math.Real(1));
    case Op::kArctan2:
      return math.Arctan2(operands[0], operands[1]);
    default:
      return CallLibrary(emit, op, dtype, operands);
  }
}

}  // namespace stillframe::codegen
