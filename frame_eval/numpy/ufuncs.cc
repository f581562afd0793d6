#include "frame_eval/numpy/ufuncs.h"

#include <algorithm>
#include <map>
#include <numbers>

#include "codegen/graph/arrays.h"
#include "frame_eval/numpy/numpy.h"

namespace stillframe::numpy {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

Value* Truth(Expression& e, Value* value) { return e.Cast(value, DType::kBool); }

Value* Scale(Expression& e, Value* angle, double numerator, double denominator) {
  const bool is_single = angle->dtype() == DType::kFloat32;
  const double factor = is_single ? static_cast<float>(numerator) / static_cast<float>(denominator)
                                  : numerator / denominator;
  return e.Apply(Op::kMultiply, {angle, e.Number(angle->dtype(), factor)});
}

Value* IgnoringNan(Expression& e, Op extremum, const Values& x) {
  Value* first = e.Apply(Op::kSelect, {e.Apply(Op::kIsNan, {x[0]}), x[1], x[0]});
  Value* second = e.Apply(Op::kSelect, {e.Apply(Op::kIsNan, {x[1]}), x[0], x[1]});
  return e.Apply(extremum, {first, second});
}

Value* Reciprocal(Expression& e, const Values& x) {
  if (!IsFloat(x[0]->dtype())) trace::Unsupported("`np.reciprocal` of integers");
  return e.Apply(Op::kDivide, {e.Number(x[0]->dtype(), 1), x[0]});
}

void RequireNoNegative(Expression& e, Value* exponent) {
  const DType dtype = exponent->dtype();
  if (!IsSigned(dtype)) return;
  if (exponent->is_array()) {
    exponent = ir::Reduce(e.builder(), Op::kMinimum, exponent, ir::AllAxes(exponent->type.rank()),
                          false, e.tracer().FailureExit());
  }
  e.tracer().Check(e.builder().LessEqual(e.Number(dtype, 0), exponent),
                   "an integer is raised to a negative power");
}

// The first five forms are NumPy's own for an array and a number. Products up to the fourth power
// are within 3 ULP.
Value* Power(Expression& e, const Values& x) {
  Value* base = x[0];
  if (!IsFloat(base->dtype())) {
    RequireNoNegative(e, x[1]);
  } else if (x[1]->is_constant()) {
    const double exponent = x[1]->AsDouble();
    const auto square = [&](Value* value) { return e.Apply(Op::kMultiply, {value, value}); };
    if (exponent == 2) return square(base);
    if (exponent == 1) return base;
    if (exponent == 0) return e.Number(base->dtype(), 1);
    if (exponent == -1) return Reciprocal(e, {base});
    if (exponent == 0.5) return e.Apply(Op::kSqrt, {base});
    if (exponent == 3) return e.Apply(Op::kMultiply, {square(base), base});
    if (exponent == 4) return square(square(base));
  }
  return e.Apply(Op::kPower, x);
}

struct Ufunc {
  int arity;
  std::function<Value*(Expression&, const Values&)> compute;
};

std::map<std::string, Ufunc> MakeUfuncs() {
  const auto unary = [](auto compute) {
    return Ufunc{1,
                 [compute](Expression& e, const Values& x) -> Value* { return compute(e, x[0]); }};
  };
  const auto logical = [](Op op) {
    return Ufunc{2, [op](Expression& e, const Values& x) {
                   return e.Apply(op, {Truth(e, x[0]), Truth(e, x[1])});
                 }};
  };
  const Ufunc same = unary([](Expression&, Value* x) { return x; });
  const Ufunc radians =
      unary([](Expression& e, Value* x) { return Scale(e, x, std::numbers::pi, 180); });
  const Ufunc degrees =
      unary([](Expression& e, Value* x) { return Scale(e, x, 180, std::numbers::pi); });
  std::map<std::string, Ufunc> ufuncs = {
      {"positive", same},
      {"conjugate", same},
      {"square", unary([](Expression& e, Value* x) { return e.Apply(Op::kMultiply, {x, x}); })},
      {"fabs", unary([](Expression& e, Value* x) { return e.Apply(Op::kAbsolute, {x}); })},
      {"reciprocal", {1, Reciprocal}},
      {"power", {2, Power}},
      {"float_power", {2, [](Expression& e, const Values& x) { return e.Apply(Op::kPower, x); }}},
      {"logical_and", logical(Op::kAnd)},
      {"logical_or", logical(Op::kOr)},
      {"logical_xor", logical(Op::kXor)},
      {"logical_not",
       unary([](Expression& e, Value* x) { return e.Apply(Op::kInvert, {Truth(e, x)}); })},
      {"fmin", {2, [](Expression& e, const Values& x) { return IgnoringNan(e, Op::kMinimum, x); }}},
      {"fmax", {2, [](Expression& e, const Values& x) { return IgnoringNan(e, Op::kMaximum, x); }}},
      {"deg2rad", radians},
      {"radians", radians},
      {"rad2deg", degrees},
      {"degrees", degrees},
  };
  for (const ir::OpInfo& info : ir::kOps) {
    if (!IsUfunc(info.op)) continue;
    ufuncs.emplace(info.name, Ufunc{info.arity, [op = info.op](Expression& e, const Values& x) {
                                      return e.Apply(op, x);
                                    }});
  }
  return ufuncs;
}

const std::map<std::string, Ufunc>& Ufuncs() {
  static const auto* const ufuncs = new std::map<std::string, Ufunc>(MakeUfuncs());
  return *ufuncs;
}

bool IsComparison(const std::string& name) {
  return std::ranges::any_of(ir::kOps, [&](const ir::OpInfo& info) {
    return info.name == name && info.op_class == ir::OpClass::kPredicate && info.arity == 2;
  });
}

// NumPy compares an int64 with a uint64 exactly.
Value* CompareAcrossSigns(Expression& e, const Ufunc& compare, const Values& x) {
  const int with_sign = IsSigned(x[0]->dtype()) ? 0 : 1;
  Value* if_negative =
      compare.compute(e, {e.builder().Int(with_sign), e.builder().Int(1 - with_sign)});
  Value* otherwise =
      compare.compute(e, {e.Cast(x[0], DType::kUInt64), e.Cast(x[1], DType::kUInt64)});
  return e.Apply(Op::kSelect,
                 {e.Apply(Op::kLess, {x[with_sign], e.builder().Int(0)}), if_negative, otherwise});
}

// A Python int may be compared with any integer dtype, even one that it does not fit.
void AdaptComparedInt(Tracer& tracer, Terms& operands) {
  for (const int side : {0, 1}) {
    const Term*& number = operands[side];
    const Term* other = operands[1 - side];
    if (!number->is_python_scalar() || !IsInteger(number->dtype()) || !IsInteger(other->dtype()))
      continue;
    const bool narrow =
        other->is_array() && tracer.Speculate(FitsIn(tracer.builder, number->value, other->dtype()),
                                              "an int is out of range for an array's dtype");
    number = tracer.terms.Numpy(narrow ? tracer.builder.Cast(number->value, other->dtype())
                                       : number->value);
  }
}

const Term* CallUfunc(Tracer& tracer, const std::string& name, const Call& call) {
  Terms operands;
  const Term* target = nullptr;
  if (Ufuncs().at(name).arity == 1) {
    const auto [x, out] = call.Bind(1, {"/x", "out"});
    operands = {x};
    target = out;
  } else {
    const auto [x1, x2, out] = call.Bind(2, {"/x1", "/x2", "out"});
    operands = {x1, x2};
    target = out;
  }
  for (const Term* operand : operands) RequireNumeric(call.name, operand);
  return ApplyUfunc(tracer, name, operands, IsAbsent(target) ? nullptr : target);
}

}  // namespace

Value* ComputeUfunc(Expression& expression, const std::string& name,
                    const std::vector<DType>& loop) {
  const Ufunc& ufunc = Ufuncs().at(name);
  Values operands;
  for (int i = 0; i < ufunc.arity; ++i) operands.push_back(expression.Operand(i, loop[i]));
  if (loop[0] != loop[ufunc.arity - 1]) return CompareAcrossSigns(expression, ufunc, operands);
  return ufunc.compute(expression, operands);
}

const Term* ApplyUfunc(Tracer& tracer, const std::string& name, const Terms& operands,
                       const Term* target) {
  Terms adapted = operands;
  if (IsComparison(name)) AdaptComparedInt(tracer, adapted);
  const std::vector<DType> loop = ResolveLoop(name, adapted);
  Expression expression(tracer, name, adapted, target);
  return expression.Finish(ComputeUfunc(expression, name, loop));
}

void AddUfuncs(FunctionTable& table) {
  for (const auto& [name, ufunc] : Ufuncs()) {
    table.Add("numpy", name,
              [name](Tracer& tracer, const Call& call) { return CallUfunc(tracer, name, call); });
  }
}

}  // namespace stillframe::numpy
