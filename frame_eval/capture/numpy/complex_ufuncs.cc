// Expands complex ufuncs into arithmetic on the real and imaginary parts.
//
// The IR has no complex arithmetic apart from sums. The formulas here are those of NumPy's own
// loops, so that the results have the same bits.
#include <algorithm>
#include <limits>

#include "frame_eval/capture/numpy/exact_loops.h"
#include "frame_eval/capture/numpy/ufuncs.h"

namespace stillframe::capture::numpy {
namespace {

struct Parts {
  Value* real;
  Value* imaginary;
};

Parts PartsOf(Expression& e, Value* number) {
  return {e.Apply(Op::kReal, {number}), e.Apply(Op::kImaginary, {number})};
}

// NumPy's array loops may use fused multiply-adds, while its scalar arithmetic does not.
Value* Product(Expression& e, Parts x, Parts y) {
  const auto times = [&](Value* left, Value* right) {
    return e.Apply(Op::kMultiply, {left, right});
  };
  const bool is_fused = e.is_array() && ComplexLoopsUseFma(e.context());
  const auto add = [&](Value* factor, Value* term) {
    return is_fused ? e.Apply(Op::kMultiplyAdd, {x.real, factor, term})
                    : e.Apply(Op::kAdd, {times(x.real, factor), term});
  };
  return e.Apply(Op::kComplex,
                 {add(y.real, e.Apply(Op::kNegative, {times(x.imaginary, y.imaginary)})),
                  add(y.imaginary, times(x.imaginary, y.real))});
}

// If either part is infinite, so is the modulus, even if the other part is a NaN.
Value* Modulus(Expression& e, Parts x) {
  const auto number = [&](double value) { return e.Number(x.real->dtype(), value); };
  const auto select = [&](Value* condition, Value* if_true, Value* if_false) {
    return e.Apply(Op::kSelect, {condition, if_true, if_false});
  };
  const Values sides = {e.Apply(Op::kAbsolute, {x.real}), e.Apply(Op::kAbsolute, {x.imaginary})};
  Value* is_infinite =
      e.Apply(Op::kOr, {e.Apply(Op::kIsInf, {sides[0]}), e.Apply(Op::kIsInf, {sides[1]})});
  Value* larger = select(is_infinite, number(std::numeric_limits<double>::infinity()),
                         e.Apply(Op::kMaximum, sides));
  Value* smaller = select(is_infinite, number(0), e.Apply(Op::kMinimum, sides));
  Value* ratio = e.Apply(
      Op::kDivide, {smaller, select(e.Apply(Op::kEqual, {larger, number(0)}), number(1), larger)});
  Value* square = ComplexLoopsUseFma(e.context())
                      ? e.Apply(Op::kMultiplyAdd, {ratio, ratio, number(1)})
                      : e.Apply(Op::kAdd, {e.Apply(Op::kMultiply, {ratio, ratio}), number(1)});
  return e.Apply(Op::kMultiply, {e.Apply(Op::kSqrt, {square}), larger});
}

}  // namespace

// This is Smith's method, for a divisor whose real part has the larger magnitude.
Value* TryToDivideComplex(Expression& e, Value* dividend, Value* divisor) {
  ir::Builder& builder = e.builder();
  const Parts y = PartsOf(e, divisor);
  Value* ratio = builder.Apply(Op::kDivide, {y.imaginary, y.real});
  Value* one = builder.Float(ratio->dtype(), 1);
  Value* denominator = builder.Add(y.real, builder.Multiply(y.imaginary, ratio));
  Value* scale = builder.Apply(Op::kDivide, {one, denominator});
  Value* is_usual = builder.And(builder.LessEqual(builder.Apply(Op::kAbsolute, {y.imaginary}),
                                                  builder.Apply(Op::kAbsolute, {y.real})),
                                builder.And(builder.Apply(Op::kIsFinite, {denominator}),
                                            builder.Apply(Op::kIsFinite, {scale})));
  if (!e.context().deopt.Speculate(is_usual, Reason::kUnusualComplexDivisor)) return nullptr;
  const Parts x = PartsOf(e, dividend);
  const auto part = [&](Op op, Value* own, Value* other) {
    return e.Apply(Op::kMultiply,
                   {e.Apply(op, {own, e.Apply(Op::kMultiply, {other, ratio})}), scale});
  };
  return e.Apply(Op::kComplex,
                 {part(Op::kAdd, x.real, x.imaginary), part(Op::kSubtract, x.imaginary, x.real)});
}

bool HasComplexForm(const std::string& name) {
  constexpr std::array kNames = {"add",      "subtract",  "multiply", "square", "negative",
                                 "positive", "conjugate", "absolute", "equal",  "not_equal",
                                 "isnan",    "isinf",     "isfinite"};
  return std::ranges::count(kNames, name) != 0;
}

Value* ComputeComplex(Expression& e, const std::string& name, const Values& operands) {
  if (name == "positive") return operands[0];
  const Parts x = PartsOf(e, operands.front());
  const Parts y = operands.size() == 2 ? PartsOf(e, operands.back()) : x;
  if (name == "multiply" || name == "square") return Product(e, x, y);
  if (name == "conjugate")
    return e.Apply(Op::kComplex, {x.real, e.Apply(Op::kNegative, {x.imaginary})});
  if (name == "absolute")
    return e.is_scalar_math() ? e.Apply(Op::kHypot, {x.real, x.imaginary}) : Modulus(e, x);
  const ir::OpInfo& info = *std::ranges::find(ir::kOps, name, &ir::OpInfo::name);
  const auto apply = [&](Value* left, Value* right) {
    return e.Apply(info.op, info.arity == 1 ? Values{left} : Values{left, right});
  };
  const Op test = info.op == Op::kEqual || info.op == Op::kIsFinite ? Op::kAnd : Op::kOr;
  return e.Apply(info.op_class == ir::OpClass::kPredicate ? test : Op::kComplex,
                 {apply(x.real, y.real), apply(x.imaginary, y.imaginary)});
}

}  // namespace stillframe::capture::numpy
