#include "codegen/passes/gradient/partials.h"

#include <algorithm>
#include <map>
#include <numbers>

namespace stillframe::ir {
namespace {

using std::numbers::ln10;
using std::numbers::ln2;
constexpr double kTwoOverRootPi = 2 * std::numbers::inv_sqrtpi;

class Point {
 public:
  Point(Writer& writer, const Node& node, size_t index, Value* seed,
        absl::FunctionRef<Value*(Value*)> recall)
      : g(writer, seed),
        writer_(writer),
        node_(node),
        skipped_(node.op == Op::kCallLoop ? 1 : 0),
        index_(index - skipped_),
        recall_(recall) {}

  Formula operand(size_t index) const {
    return {writer_, recall_(node_.operands[skipped_ + index])};
  }
  size_t index() const { return index_; }
  bool is_first() const { return index_ == 0; }
  Formula x() const { return operand(index_); }
  Formula other() const { return operand(1 - index_); }
  Formula result() const { return {writer_, recall_(node_.result())}; }
  // Of a ufunc that has two.
  bool is_first_result() const {
    return std::cmp_equal(node_.attributes[0], node_.operands.size() - 1);
  }
  Formula zero() const { return g.Beside(0); }

  Formula g;

 private:
  Writer& writer_;
  const Node& node_;
  size_t skipped_;
  size_t index_;
  absl::FunctionRef<Value*(Value*)> recall_;
};

using Rule = Formula (*)(const Point&);

// Each of two that are equal gets half.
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
  if (!p.is_first())
    return p.g * p.result() * base(Op::kEqual, 0.0).Choose(base.Beside(1), base)(Op::kLog);
  const Formula exponent = p.operand(1);
  const Formula lower = exponent(Op::kEqual, 0.0).Choose(exponent, exponent - 1.0);
  return p.g * exponent * base(Op::kPower, lower);
}

// At the origin it is 0, as for `abs`.
Formula Length(const Point& p) {
  return p.result()(Op::kEqual, 0.0).Choose(p.zero(), p.g * p.x() / p.result());
}

Formula OverRoot(const Point& p, const Formula& square) { return p.g / square(Op::kSqrt); }
Formula Bell(const Point& p) { return p.g * kTwoOverRootPi * (-(p.x() * p.x()))(Op::kExp); }

// By the name of the op, of the C library's function, or of the ufunc whose loop is called.
const std::map<std::string_view, Rule>& Rules() {
  // clang-format off
  static const auto* const rules = new std::map<std::string_view, Rule>{
    {"add",          [](const Point& p) { return p.g; }},
    {"cast",         [](const Point& p) { return p.g; }},
    {"subtract",     [](const Point& p) { return p.is_first() ? p.g : -p.g; }},
    {"negative",     [](const Point& p) { return -p.g; }},
    {"multiply",     [](const Point& p) { return p.g * p.other(); }},
    {"multiply_add", [](const Point& p) { return p.index() == 2 ? p.g : p.g * p.other(); }},
    {"divide",       [](const Point& p) { return p.is_first() ? p.g / p.other() : -(p.g * p.result()) / p.x(); }},
    {"remainder",    Remainder},
    {"divmod",       [](const Point& p) { return p.is_first_result() ? p.zero() : Remainder(p); }},
    {"modf",         [](const Point& p) { return p.is_first_result() ? p.g : p.zero(); }},
    {"frexp",        [](const Point& p) { return p.x()(Op::kEqual, 0.0).Choose(p.g, p.g * p.result() / p.x()); }},
    {"heaviside",    [](const Point& p) { return p.is_first() ? p.zero() : p.other()(Op::kEqual, 0.0).Choose(p.g, p.zero()); }},
    {"nextafter",    [](const Point& p) { return p.is_first() ? p.g : p.zero(); }},
    {"spacing",      [](const Point& p) { return p.zero(); }},
    {"fmod",         [](const Point& p) { return p.is_first() ? p.g : -p.g * ((p.other() - p.result()) / p.x())(Op::kRint); }},
    {"power",        Power},
    {"cube",         [](const Point& p) { return p.g * (3.0 * p.x() * p.x()); }},
    {"fourth_power", [](const Point& p) { return p.g * (4.0 * p.x() * p.x() * p.x()); }},
    {"absolute",     [](const Point& p) { return p.g * p.x()(Op::kSign); }},
    {"copysign",     [](const Point& p) { return p.is_first() ? p.g * p.x()(Op::kSign) * p.result()(Op::kSign) : p.zero(); }},
    {"minimum",      Extremum<Op::kLess>},
    {"maximum",      Extremum<Op::kGreater>},
    {"select",       [](const Point& p) { return p.index() == 1 ? p.operand(0).Choose(p.g, p.zero()) : p.operand(0).Choose(p.zero(), p.g); }},
    {"sqrt",         [](const Point& p) { return 0.5 * p.g / p.result(); }},
    {"cbrt",         [](const Point& p) { return p.g / (3.0 * p.result() * p.result()); }},
    {"exp",          [](const Point& p) { return p.g * p.result(); }},
    {"exp2",         [](const Point& p) { return p.g * ln2 * p.result(); }},
    {"expm1",        [](const Point& p) { return p.g * p.x()(Op::kExp); }},
    {"log",          [](const Point& p) { return p.g / p.x(); }},
    {"log2",         [](const Point& p) { return p.g / (ln2 * p.x()); }},
    {"log10",        [](const Point& p) { return p.g / (ln10 * p.x()); }},
    {"log1p",        [](const Point& p) { return p.g / (1.0 + p.x()); }},
    {"sin",          [](const Point& p) { return p.g * p.x()(Op::kCos); }},
    {"cos",          [](const Point& p) { return -p.g * p.x()(Op::kSin); }},
    {"tan",          [](const Point& p) { return p.g * (1.0 + (p.result() * p.result())); }},
    {"arcsin",       [](const Point& p) { return OverRoot(p, (1.0 - p.x()) * (1.0 + p.x())); }},
    {"arccos",       [](const Point& p) { return -OverRoot(p, (1.0 - p.x()) * (1.0 + p.x())); }},
    {"arctan",       [](const Point& p) { return p.g / (1.0 + (p.x() * p.x())); }},
    {"arctan2",      [](const Point& p) { return (p.is_first() ? p.g : -p.g) * p.other() / ((p.x() * p.x()) + (p.other() * p.other())); }},
    {"sinh",         [](const Point& p) { return p.g * p.x()(Op::kCosh); }},
    {"cosh",         [](const Point& p) { return p.g * p.x()(Op::kSinh); }},
    {"tanh",         [](const Point& p) { return p.g * (1.0 - (p.result() * p.result())); }},
    {"arcsinh",      [](const Point& p) { return p.g / p.x()(Op::kHypot, 1.0); }},
    {"arccosh",      [](const Point& p) { return OverRoot(p, (p.x() - 1.0) * (p.x() + 1.0)); }},
    {"arctanh",      [](const Point& p) { return p.g / ((1.0 - p.x()) * (1.0 + p.x())); }},
    {"hypot",        Length},
    {"norm",         Length},
    {"ldexp",        [](const Point& p) { return p.g * p.other()(Op::kExp2); }},
    {"erf",          Bell},
    {"erfc",         [](const Point& p) { return -Bell(p); }},
    {"ndtr",         [](const Point& p) { return p.g * (kTwoOverRootPi / (2 * std::numbers::sqrt2)) * (-0.5 * p.x() * p.x())(Op::kExp); }},
    {"expit",        [](const Point& p) { return p.g * p.result() * (1.0 - p.result()); }},
    {"log_expit",    [](const Point& p) { return -p.g * p.result()(Op::kExpm1); }},
    {"logit",        [](const Point& p) { return p.g / (p.x() * (1.0 - p.x())); }},
    {"logaddexp",    [](const Point& p) { return p.g * (p.x() - p.result())(Op::kExp); }},
    {"logaddexp2",   [](const Point& p) { return p.g * (p.x() - p.result())(Op::kExp2); }},
  };
  // clang-format on
  return *rules;
}

std::string_view NameOfRule(const Node& node) {
  if (node.op != Op::kCallMath && node.op != Op::kCallLoop) return Info(node.op).name;
  const auto* same = std::ranges::find(kOps, node.symbol, &OpInfo::library);
  return node.op == Op::kCallMath && same != kOps.end() ? same->name : node.symbol;
}

// A factor that is one number for all elements has no part in what is left out.
bool MayHaveNanSlope(const Node& node, size_t operand) {
  constexpr std::array kTame = {Op::kAdd,    Op::kSubtract, Op::kNegative, Op::kCast,
                                Op::kSelect, Op::kMinimum,  Op::kMaximum};
  if (node.op == Op::kMultiply || (node.op == Op::kDivide && operand == 0))
    return node.operands[1 - operand]->is_array();
  return std::ranges::count(kTame, node.op) == 0;
}

}  // namespace

Value* TimesPartial(Writer& writer, const Node& node, size_t operand, Value* seed,
                    absl::FunctionRef<Value*(Value*)> recall) {
  const std::string_view name = NameOfRule(node);
  const auto rule = Rules().find(name);
  if (rule == Rules().end())
    throw NoDerivative{node.location, "`" + std::string(name) + "` has no derivative", ""};
  Value* product = rule->second(Point(writer, node, operand, seed, recall)).value();
  if (product->is_constant() && product->AsDouble() == 0) return nullptr;
  if (!MayHaveNanSlope(node, operand)) return product;
  // What a mask leaves out counts for nothing. Testing the seed alone would lose second
  // derivatives.
  const Formula term(writer, product);
  return term(Op::kIsNan)(Op::kAnd, Formula(writer, seed)(Op::kEqual, 0.0))
      .Choose(term.Beside(0), term)
      .value();
}

}  // namespace stillframe::ir
