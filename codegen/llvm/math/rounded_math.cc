#include "codegen/llvm/math/rounded_math.h"

#include <bit>
#include <numbers>

#include "runtime/math/host_math.h"

namespace stillframe::codegen {
namespace {

using ir::Op;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

// A result is doubtful if it is within this many ULPs of halfway between two floats. The first term
// is the library's error beyond half an ULP, as its source states it. The second is our own error.
constexpr double kMarginOfSine = 0.055 + 0.005;
constexpr double kMarginOfExp = 0.011 + 0.019;
constexpr double kMarginOfLog = 0.02 + 0.005;
// The error of `pow` grows with the logarithm of its result, hence the bound on the base.
constexpr double kMarginOfPower = 0.011 + 0.0045;
constexpr double kLargestBase = 0x1p32;

// A constant as the sum of two floats.
struct Split {
  double high;
  double low;
};
constexpr Split kHalfPi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54};
constexpr Split kLogOfTwo = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};

Split Reciprocal(double divisor) {
  const double high = 1 / divisor;
  return {high, std::fma(-high, divisor, 1) / divisor};
}

double Factorial(int number) { return number == 0 ? 1 : number * Factorial(number - 1); }

// A run-time value as the sum of two floats, of which the second is far smaller.
struct Sum {
  Value* high;
  Value* low;
};

class RoundedMath {
 public:
  RoundedMath(Emitter& emit, llvm::Type* type) : emit_(emit), type_(type) {}

  // The cosine is the sine a quarter turn later.
  Rounded Sine(Value* x, int quarter_turns) {
    x = Admit(x, emit_.CreateFCmpOLT(Abs(x), Real(0x1p20)));
    const auto [count, rest] = Reduce(x, kHalfPi);
    // This close to a multiple of π/2, too few bits of the reduced argument are correct.
    Doubt(emit_.CreateFCmpOLT(Abs(rest.high), Real(0x1p-20)));
    Value* quadrant = emit_.CreateAdd(count, Integer(quarter_turns));
    Value* is_cosine = emit_.CreateIsNotNull(emit_.CreateAnd(quadrant, 1));
    const auto either = [&](double of_cosine, double of_sine) {
      return emit_.CreateSelect(is_cosine, Real(of_cosine), Real(of_sine));
    };
    const Sum series = Series(Times(rest, rest), 9, 3, [&](int term) {
      const double sign = term % 2 == 0 ? 1 : -1;
      const Split even = Reciprocal(sign * Factorial(2 * term));
      const Split odd = Reciprocal(sign * Factorial((2 * term) + 1));
      return Sum{either(even.high, odd.high), either(even.low, odd.low)};
    });
    const Sum factor = {emit_.CreateSelect(is_cosine, Real(1), rest.high),
                        emit_.CreateSelect(is_cosine, Real(0), rest.low)};
    Value* magnitude = Round(Times(factor, series), kMarginOfSine);
    Value* sign = emit_.CreateShl(emit_.CreateAnd(quadrant, 2), 62);
    return Finish(FromBits(emit_.CreateXor(emit_.BitsOf(magnitude), sign)));
  }

  Rounded Exp(Value* x) {
    x = Admit(x, emit_.CreateFCmpOLT(Abs(x), Real(700)));
    const auto [count, rest] = Reduce(x, kLogOfTwo);
    const Sum series =
        Series(rest, 14, 3, [&](int term) { return Constant(Reciprocal(Factorial(term))); });
    Value* bits = emit_.BitsOf(Round(series, kMarginOfExp));
    return Finish(FromBits(emit_.CreateAdd(bits, emit_.CreateShl(count, 52))));
  }

  // With x = m * 2^e and s = (m - 1) / (m + 1), log x = e log 2 + 2 (s + s^3 / 3 + s^5 / 5 + ...).
  Rounded Log(Value* x) {
    x = Admit(x, IsBetween(x, 0x1p-1000, 0x1p1000));
    Value* least = Integer(std::bit_cast<int64_t>(std::numbers::sqrt2 / 2));
    Value* count = emit_.CreateAShr(emit_.CreateSub(emit_.BitsOf(x), least), 52);
    Value* m = FromBits(emit_.CreateSub(emit_.BitsOf(x), emit_.CreateShl(count, 52)));
    Value* exponent =
        Subtract(FromBits(emit_.CreateAdd(count, Integer(std::bit_cast<int64_t>(kRounder)))),
                 Real(kRounder));
    Value* above = Subtract(m, Real(1));
    const Sum below = Plus(Real(2), above);
    Value* inverse = emit_.CreateFDiv(Real(1), below.high);
    Value* first = Multiply(above, inverse);
    Value* left = Fma(Negate(first), below.low, Fma(Negate(first), below.high, above));
    const Sum s = {first, Multiply(left, inverse)};
    const Sum half = Times(s, Series(Times(s, s), 12, 2, [&](int term) {
                             return Constant(Reciprocal((2 * term) + 1));
                           }));
    const Sum whole = Times({exponent, Real(0)}, Constant(kLogOfTwo));
    const Sum sum = Plus(whole.high, Add(half.high, half.high));
    return Finish(Round({sum.high, Add(sum.low, Fma(half.low, Real(2), whole.low))}, kMarginOfLog));
  }

  Rounded Power(Value* x, double exponent) {
    if (exponent == 0.5) return Root(Admit(x, IsBetween(x, 1 / kLargestBase, kLargestBase)));
    Value* is_usual = IsBetween(Abs(x), 1 / kLargestBase, kLargestBase);
    // A cube of zero would lose its sign below.
    if (exponent != 3) is_usual = emit_.CreateOr(is_usual, emit_.CreateFCmpOEQ(x, Real(0)));
    x = Admit(x, is_usual);
    Value* square = Multiply(x, x);
    const Sum exact = {square, Fma(x, x, Negate(square))};
    if (exponent == 2) {
      DoubtIfNearlyHalfway(exact, kMarginOfPower);
      return Finish(square);
    }
    return Finish(Round(Times(exact, exponent == 3 ? Sum{x, Real(0)} : exact), kMarginOfPower));
  }

 private:
  // Adding this rounds a number to an integer, and leaves that in the low bits of the sum.
  static constexpr double kRounder = 0x1.8p52;

  Value* Real(double number) { return llvm::ConstantFP::get(type_, number); }
  Sum Constant(Split number) { return {Real(number.high), Real(number.low)}; }
  Value* Integer(int64_t number) {
    return llvm::ConstantInt::getSigned(type_->getWithNewType(emit_.getInt64Ty()), number);
  }
  Value* FromBits(Value* bits) { return emit_.CreateBitCast(bits, type_); }
  Value* Add(Value* a, Value* b) { return emit_.CreateFAdd(a, b); }
  Value* Subtract(Value* a, Value* b) { return emit_.CreateFSub(a, b); }
  Value* Multiply(Value* a, Value* b) { return emit_.CreateFMul(a, b); }
  Value* Negate(Value* a) { return emit_.CreateFNeg(a); }
  Value* Abs(Value* a) { return emit_.CreateUnaryIntrinsic(Intrinsic::fabs, a); }
  Value* Fma(Value* a, Value* b, Value* c) {
    return emit_.CallFloat(Intrinsic::fma, Intrinsic::experimental_constrained_fma, {a, b, c});
  }
  Value* IsBetween(Value* x, double low, double high) {
    return emit_.CreateAnd(emit_.CreateFCmpOGT(x, Real(low)), emit_.CreateFCmpOLT(x, Real(high)));
  }

  void Doubt(Value* lanes) {
    is_doubtful_ = is_doubtful_ != nullptr ? emit_.CreateOr(is_doubtful_, lanes) : lanes;
  }
  // Marks the lanes outside `is_usual` as doubtful. If the flags have to be exact, those lanes also
  // get a harmless argument.
  Value* Admit(Value* x, Value* is_usual) {
    Doubt(emit_.CreateNot(is_usual));
    return emit_.getIsFPConstrained() ? emit_.CreateSelect(is_usual, x, Real(1)) : x;
  }
  Rounded Finish(Value* value) { return {value, is_doubtful_}; }

  // The sum is exact if `larger` is zero or has at least the exponent of `smaller`.
  Sum Plus(Value* larger, Value* smaller) {
    Value* high = Add(larger, smaller);
    return {high, Add(Subtract(larger, high), smaller)};
  }
  Sum Times(Sum a, Sum b) {
    Value* high = Multiply(a.high, b.high);
    return {high, Fma(a.low, b.high, Fma(a.high, b.low, Fma(a.high, b.high, Negate(high))))};
  }

  // Divides `x` by `unit`. Returns the rounded quotient, in the low bits of an integer, and the
  // remainder.
  std::pair<Value*, Sum> Reduce(Value* x, Split unit) {
    Value* shifted = Fma(x, Real(1 / unit.high), Real(kRounder));
    Value* minus_count = Subtract(Real(kRounder), shifted);
    Value* roughly = Fma(minus_count, Real(unit.high), x);  // This is exact.
    Value* rest = Fma(minus_count, Real(unit.low), roughly);
    return {emit_.BitsOf(shifted),
            {rest, Fma(minus_count, Real(unit.low), Subtract(roughly, rest))}};
  }

  // Evaluates a polynomial, keeping the rounding errors of its first `precise` terms. Each of those
  // terms must be within a factor of two of its sum with all later ones.
  Sum Series(Sum x, int degree, int precise, llvm::function_ref<Sum(int term)> coefficient) {
    Sum sum = {coefficient(degree).high, nullptr};
    for (int term = degree - 1; term >= 0; --term) {
      const Sum own = coefficient(term);
      Value* high = Fma(x.high, sum.high, own.high);
      if (term < precise) {
        Value* low = Fma(x.low, sum.high, own.low);
        if (sum.low != nullptr) low = Fma(x.high, sum.low, low);
        sum.low = Add(Fma(x.high, sum.high, Subtract(own.high, high)), low);
      }
      sum.high = high;
    }
    return sum;
  }

  // `sum.high` must be the rounded sum. It is doubtful if a slightly larger `sum.low` would change
  // it.
  void DoubtIfNearlyHalfway(Sum sum, double margin) {
    Doubt(emit_.CreateFCmpUNE(Fma(sum.low, Real(0.5 / (0.5 - margin)), sum.high), sum.high));
  }
  Value* Round(Sum sum, double margin) {
    const Sum rounded = Plus(sum.high, sum.low);
    DoubtIfNearlyHalfway(rounded, margin);
    return rounded.high;
  }

  // The true root differs from the rounded one by the residual x - root² over twice the root.
  Rounded Root(Value* x) {
    Value* root = emit_.CallFloat(Intrinsic::sqrt, Intrinsic::experimental_constrained_sqrt, {x});
    Value* binade = FromBits(emit_.CreateAnd(emit_.BitsOf(root), Integer(int64_t{0x7ff} << 52)));
    Value* most = Multiply(Multiply(root, binade), Real(0x1p-51 * (0.5 - kMarginOfPower)));
    Doubt(emit_.CreateFCmpOGT(Abs(Fma(Negate(root), root, x)), most));
    return Finish(root);
  }

  Emitter& emit_;
  llvm::Type* type_;
  Value* is_doubtful_ = nullptr;
};

}  // namespace

bool HasRoundedForm(const VectorUnit& unit, Op op, DType dtype, std::optional<double> exponent) {
  return unit.has_fma && dtype == DType::kFloat64 &&
         (op != Op::kPower || ir::IsSimpleExponent(exponent.value_or(0))) &&
         runtime::CallsCLibrary(ir::HostLoopSlot(op, dtype), Info(op).library);
}

Rounded EmitRounded(Emitter& emit, Op op, Value* x, std::optional<double> exponent) {
  RoundedMath math(emit, x->getType());
  if (op == Op::kPower) return math.Power(x, exponent.value_or(0));
  if (op == Op::kExp) return math.Exp(x);
  if (op == Op::kLog) return math.Log(x);
  return math.Sine(x, op == Op::kCos ? 1 : 0);
}

}  // namespace stillframe::codegen
