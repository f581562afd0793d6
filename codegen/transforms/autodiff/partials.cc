#include "codegen/transforms/autodiff/partials.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <optional>

namespace stillframe::ir {
namespace {

using std::numbers::ln10;
using std::numbers::ln2;
constexpr double kTwoOverRootPi = 2 * std::numbers::inv_sqrtpi;

// The arguments of a rule: the seed `g`, and the primal values at which the derivative is taken.
class Point {
 public:
  Point(Writer& writer, const Node& node, size_t index, Value* seed,
        absl::FunctionRef<Value*(Value*)> primal)
      : g(writer, seed),
        writer_(writer),
        node_(node),
        skipped_(node.op == Op::kCallLoop ? 1 : 0),
        index_(index - skipped_),
        primal_(primal) {}

  Formula operand(size_t index) const {
    return {writer_, primal_(node_.operands[skipped_ + index])};
  }
  size_t index() const { return index_; }
  bool is_first() const { return index_ == 0; }
  Formula x() const { return operand(index_); }
  Formula other() const { return operand(1 - index_); }
  Formula result() const { return {writer_, primal_(node_.result())}; }
  // For a ufunc with two outputs, whether the node computes the first.
  bool is_first_result() const {
    return std::cmp_equal(node_.Get<UfuncLoopAttributes>().output, node_.operands.size() - 1);
  }
  Formula zero() const { return g.Beside(0); }
  Formula AsFloat(const Formula& number) const {
    return {writer_, writer_.Cast(number.value(), g.value()->dtype())};
  }

  Formula g;

 private:
  Writer& writer_;
  const Node& node_;
  size_t skipped_;
  size_t index_;
  absl::FunctionRef<Value*(Value*)> primal_;
};

using Rule = Formula (*)(const Point&);

// If the operands are equal, each gets half of the derivative.
template <Op kBeats>
Formula Extremum(const Point& p) {
  return p.x()(kBeats, p.other())
      .Choose(p.g, p.x()(Op::kEqual, p.other()).Choose(0.5 * p.g, p.zero()));
}

Formula Remainder(const Point& p) {
  return p.is_first() ? p.g : -p.g * p.other()(Op::kFloorDivide, p.x());
}

Formula Power(const Point& p) {
  const Formula base = p.operand(0);
  if (!p.is_first()) {
    const Formula is_flat = base(Op::kEqual, 0.0)(Op::kOr, p.result()(Op::kEqual, 0.0));
    return p.g * p.result() * is_flat.Choose(base.Beside(1), base)(Op::kLog);
  }
  const Formula exponent = p.operand(1);
  const Formula lower = base(Op::kPower, exponent - 1.0);
  return p.g * ZeroWhereAbsorbed(exponent * lower, {exponent});
}

// At the origin the derivative is taken to be 0, as for `abs`.
Formula Length(const Point& p) {
  return p.result()(Op::kEqual, 0.0).Choose(p.zero(), p.g * (p.x() / p.result()));
}

// The sum of the two squares could overflow or underflow, and the length cannot.
Formula Angle(const Point& p) {
  const Formula length = p.operand(0)(Op::kHypot, p.operand(1));
  return (p.is_first() ? p.g : -p.g) * (p.other() / length) / length;
}

Formula Arctan(const Point& p) {
  const Formula length = p.x()(Op::kHypot, 1.0);
  return p.g / length / length;
}

// Computes `-abs(x)`. At 0 it has the slope of one side, whereas the slope of `abs` is 0 there. A
// smooth function that is written in terms of it thus keeps its higher derivatives at 0.
Formula MinusMagnitude(const Formula& x) { return x(Op::kLess, 0.0).Choose(x, -x); }

// The factored form is accurate near 1, and the plain form has an accurate derivative near 0.
Formula OneMinusSquare(const Formula& x) {
  return x(Op::kAbsolute)(Op::kLess, 0.5).Choose(1.0 - (x * x), (1.0 - x) * (1.0 + x));
}

// Far from 0 the result rounds to 1, so `1 - |tanh x|` is taken as `exp(-2|x|) (1 + |tanh x|)`.
Formula Tanh(const Point& p) {
  const Formula magnitude = p.result()(Op::kAbsolute);
  const Formula sum = 1.0 + magnitude;
  const Formula far = (-2.0 * p.x()(Op::kAbsolute))(Op::kExp) * (sum * sum);
  return p.g * magnitude(Op::kLess, 0.5).Choose(1.0 - (p.result() * p.result()), far);
}

// For large `x` the result rounds to 1, so `1 - expit(x)` is taken as `exp(-x) expit(x)`.
Formula Expit(const Point& p) {
  const Formula small = MinusMagnitude(p.x())(Op::kExp) * p.result();
  return p.g * p.result() * p.x()(Op::kGreater, 1.0).Choose(small, 1.0 - p.result());
}

// The derivative is the logistic function of the operands' difference. It cannot be taken from the
// result, since large operands round away what has been added to them. Equal infinities are a tie.
template <Op kExponential>
Formula LogOfSum(const Point& p) {
  const Formula is_tie = p.x()(Op::kIsInf)(Op::kAnd, p.x()(Op::kEqual, p.other()));
  const Formula lead = is_tie.Choose(p.zero(), p.x() - p.other());
  const Formula small = MinusMagnitude(lead)(kExponential);
  return p.g * (lead(Op::kLess, 0.0).Choose(small, small.Beside(1)) / (1.0 + small));
}

// NumPy's exponent is an integer array. The power of two is applied in halves, since it may be out
// of range where the product is not.
Formula TimesPowerOfTwo(const Point& p) {
  const Formula exponent = p.AsFloat(p.other());
  const Formula half = (0.5 * exponent)(Op::kFloor);
  return p.g * half(Op::kExp2) * (exponent - half)(Op::kExp2);
}

Formula OverRoot(const Point& p, const Formula& square) { return p.g / square(Op::kSqrt); }
Formula Bell(const Point& p) { return p.g * kTwoOverRootPi * (-(p.x() * p.x()))(Op::kExp); }

// For an operation that is constant wherever it is continuous.
Formula Flat(const Point& p) { return p.zero(); }

// The rule gives the incoming derivative `p.g` times the partial derivative by the operand `p.x()`.
// It is null if the operation has no rule here.
Rule RuleOf(Op op) {
  // clang-format off
  switch (op) {
    case Op::kAdd:          return [](const Point& p) { return p.g; };
    case Op::kCast:         return [](const Point& p) { return p.g; };
    case Op::kSubtract:     return [](const Point& p) { return p.is_first() ? p.g : -p.g; };
    case Op::kNegative:     return [](const Point& p) { return -p.g; };
    case Op::kMultiply:     return [](const Point& p) { return p.g * p.other(); };
    case Op::kMultiplyAdd:  return [](const Point& p) { return p.index() == 2 ? p.g : p.g * p.other(); };
    case Op::kDivide:       return [](const Point& p) { return p.is_first() ? p.g / p.other() : -(p.g * p.result()) / p.x(); };
    case Op::kRemainder:    return Remainder;
    case Op::kFmod:         return [](const Point& p) { return p.is_first() ? p.g : -p.g * ((p.other() - p.result()) / p.x())(Op::kRint); };
    case Op::kPower:        return Power;
    case Op::kCube:         return [](const Point& p) { return p.g * (3.0 * p.x() * p.x()); };
    case Op::kFourthPower:  return [](const Point& p) { return p.g * (4.0 * p.x() * p.x() * p.x()); };
    case Op::kAbsolute:     return [](const Point& p) { return p.g * p.x()(Op::kSign); };
    case Op::kCopysign:     return [](const Point& p) { return p.is_first() ? p.g * p.x()(Op::kSign) * p.result()(Op::kSign) : p.zero(); };
    case Op::kMinimum:      return Extremum<Op::kLess>;
    case Op::kMaximum:      return Extremum<Op::kGreater>;
    case Op::kSelect:       return [](const Point& p) { return p.index() == 1 ? p.operand(0).Choose(p.g, p.zero()) : p.operand(0).Choose(p.zero(), p.g); };
    case Op::kSqrt:         return [](const Point& p) { return 0.5 * p.g / p.result(); };
    case Op::kCbrt:         return [](const Point& p) { return p.g / (3.0 * p.result() * p.result()); };
    case Op::kExp:          return [](const Point& p) { return p.g * p.result(); };
    case Op::kExp2:         return [](const Point& p) { return p.g * ln2 * p.result(); };
    case Op::kExpm1:        return [](const Point& p) { return p.g * p.x()(Op::kExp); };
    case Op::kLog:          return [](const Point& p) { return p.g / p.x(); };
    case Op::kLog2:         return [](const Point& p) { return p.g * (1 / ln2) / p.x(); };
    case Op::kLog10:        return [](const Point& p) { return p.g * (1 / ln10) / p.x(); };
    case Op::kLog1p:        return [](const Point& p) { return p.g / (1.0 + p.x()); };
    case Op::kSin:          return [](const Point& p) { return p.g * p.x()(Op::kCos); };
    case Op::kCos:          return [](const Point& p) { return -p.g * p.x()(Op::kSin); };
    case Op::kTan:          return [](const Point& p) { return p.g * (1.0 + (p.result() * p.result())); };
    case Op::kArcsin:       return [](const Point& p) { return OverRoot(p, OneMinusSquare(p.x())); };
    case Op::kArccos:       return [](const Point& p) { return -OverRoot(p, OneMinusSquare(p.x())); };
    case Op::kArctan:       return Arctan;
    case Op::kArctan2:      return Angle;
    case Op::kSinh:         return [](const Point& p) { return p.g * p.x()(Op::kCosh); };
    case Op::kCosh:         return [](const Point& p) { return p.g * p.x()(Op::kSinh); };
    case Op::kTanh:         return Tanh;
    case Op::kArcsinh:      return [](const Point& p) { return p.g / p.x()(Op::kHypot, 1.0); };
    case Op::kArccosh:      return [](const Point& p) { return OverRoot(p, p.x() - 1.0) / (p.x() + 1.0)(Op::kSqrt); };
    case Op::kArctanh:      return [](const Point& p) { return p.g / OneMinusSquare(p.x()); };
    case Op::kHypot:        return Length;
    case Op::kSign:
    case Op::kFloor:
    case Op::kCeil:
    case Op::kTrunc:
    case Op::kRint:
    case Op::kFloorDivide:  return Flat;
    // These take or give no real floats, or get their rules elsewhere.
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor:
    case Op::kInvert:
    case Op::kLeftShift:
    case Op::kRightShift:
    case Op::kComplex:
    case Op::kReal:
    case Op::kImaginary:
    case Op::kCount:
    case Op::kGather:
    case Op::kCallLoop:
    SF_CASES(SF_PREDICATE_OPS)
    SF_CASES(SF_NON_ELEMENTWISE_OPS)
      break;
  }
  // clang-format on
  return nullptr;
}

// For the functions that are called and have no operation of their own: those of Python's `math`
// module, and the ufuncs of NumPy and SciPy. They go by the names that those libraries give them.
Rule RuleOfFunction(std::string_view name) {
  // clang-format off
  static const auto* const rules = new std::map<std::string_view, Rule>{
    {"divmod",      [](const Point& p) { return p.is_first_result() ? p.zero() : Remainder(p); }},
    {"modf",        [](const Point& p) { return p.is_first_result() ? p.g : p.zero(); }},
    {"frexp",       [](const Point& p) { return p.x()(Op::kEqual, 0.0).Choose(p.g, p.g * p.result() / p.x()); }},
    {"heaviside",   [](const Point& p) { return p.is_first() ? p.zero() : p.other()(Op::kEqual, 0.0).Choose(p.g, p.zero()); }},
    {"nextafter",   [](const Point& p) { return p.is_first() ? p.g : p.zero(); }},
    {"spacing",     [](const Point& p) { return p.zero(); }},
    {"norm",        Length},
    {"ldexp",       TimesPowerOfTwo},
    {"erf",         Bell},
    {"erfc",        [](const Point& p) { return -Bell(p); }},
    {"ndtr",        [](const Point& p) { return p.g * (kTwoOverRootPi / (2 * std::numbers::sqrt2)) * (-0.5 * p.x() * p.x())(Op::kExp); }},
    {"expit",       Expit},
    {"log_expit",   [](const Point& p) { return -p.g * p.result()(Op::kExpm1); }},
    {"logit",       [](const Point& p) { return p.g / (p.x() * (1.0 - p.x())); }},
    {"logaddexp",   LogOfSum<Op::kExp>},
    {"logaddexp2",  LogOfSum<Op::kExp2>},
  };
  // clang-format on
  if (const auto rule = rules->find(name); rule != rules->end()) return rule->second;
  const auto* same = std::ranges::find(kOps, name, &OpInfo::name);
  return same != kOps.end() && RuleOf(same->op) != Flat ? RuleOf(same->op) : nullptr;
}

// The name of what the node computes, as NumPy has it.
std::string_view FunctionOf(const Node& node) {
  if (const auto* loop = node.Find<UfuncLoopAttributes>()) return loop->ufunc;
  const auto* call = node.Find<MathCallAttributes>();
  if (call == nullptr) return Info(node.op).name;
  const auto* same = std::ranges::find(kOps, call->function, &OpInfo::library);
  return same != kOps.end() ? same->name : call->function;
}

// Another library's ufunc has a rule only if it is one of SciPy's special functions.
bool IsUnknownUfunc(const Node& node) {
  constexpr std::array<std::string_view, 10> kSpecial = {
      "erf", "erfc", "ndtr", "expit", "log_expit", "logit", "log1p", "expm1", "exp2", "cbrt"};
  return node.CallsForeignLoop() && std::ranges::count(kSpecial, FunctionOf(node)) == 0;
}

// Whether the derivative is sure to be finite.
bool HasFiniteSlope(const Node& node, size_t operand) {
  constexpr std::array kPiecewiseLinear = {Op::kAdd,    Op::kSubtract, Op::kNegative, Op::kCast,
                                           Op::kSelect, Op::kMinimum,  Op::kMaximum};
  if (node.op != Op::kMultiply && (node.op != Op::kDivide || operand != 0))
    return std::ranges::count(kPiecewiseLinear, node.op) != 0;
  const Value* factor = node.operands[1 - operand];
  return factor->is_constant() && std::isnormal(factor->AsDouble());
}

}  // namespace

Formula ZeroWhereAbsorbed(const Formula& product, std::initializer_list<Formula> factors) {
  std::optional<Formula> has_zero;
  for (const Formula& factor : factors) {
    const Formula is_zero = factor(Op::kEqual, 0.0);
    if (is_zero.value()->Is(0)) continue;
    has_zero = has_zero.has_value() ? (*has_zero)(Op::kOr, is_zero) : is_zero;
  }
  if (!has_zero.has_value()) return product;
  // Testing the factors alone would lose the second derivative where the first happens to be 0.
  return product(Op::kIsNan)(Op::kAnd, *has_zero).Choose(product.Beside(0), product);
}

bool CutsGradient(const Node& node) {
  return RuleOf(node.op) == Flat ||
         (node.op == Op::kCast && node.Get<CastAttributes>().role == CastRole::kStopGradient);
}

Value* TimesPartial(Writer& writer, const Node& node, size_t operand, Value* seed,
                    absl::FunctionRef<Value*(Value*)> primal) {
  const std::string_view name = FunctionOf(node);
  const bool is_call = node.op == Op::kCallMath || node.op == Op::kCallLoop;
  const Rule rule = is_call ? RuleOfFunction(name) : RuleOf(node.op);
  if (rule == nullptr || IsUnknownUfunc(node))
    throw NoDerivative{node.location, {Reason::kNoDerivative, name}};
  const Point point(writer, node, operand, seed, primal);
  const Formula term = rule(point);
  if (term.value()->is_constant() && term.value()->AsDouble() == 0) return nullptr;
  if (HasFiniteSlope(node, operand)) return term.value();
  // A product or a quotient that is held at zero by its other operand does not depend on this one.
  if (node.op == Op::kMultiply) return ZeroWhereAbsorbed(term, {point.g, point.other()}).value();
  if (node.op == Op::kDivide && operand == 1)
    return ZeroWhereAbsorbed(term, {point.g, point.result()}).value();
  return ZeroWhereAbsorbed(term, {point.g}).value();
}

}  // namespace stillframe::ir
