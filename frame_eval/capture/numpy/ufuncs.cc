#include "frame_eval/capture/numpy/ufuncs.h"
#include "frame_eval/capture/numpy/arguments.h"

#include <algorithm>
#include <map>
#include <numbers>

#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/exact_loops.h"
#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/capture/numpy/zeros.h"
#include "frame_eval/support/numpy.h"
#include "runtime/kernels/inner_loops.h"
#include "runtime/tuning.h"

namespace stillframe::capture::numpy {
namespace {

Value* Truth(Expression& e, Value* value) { return e.Cast(value, DType::kBool); }

Value* Scale(Expression& e, Value* angle, double numerator, double denominator) {
  const bool is_single = angle->dtype() == DType::kFloat32;
  const double factor = is_single ? static_cast<float>(numerator) / static_cast<float>(denominator)
                                  : numerator / denominator;
  return e.Apply(Op::kMultiply, {angle, e.Number(angle->dtype(), factor)});
}

Value* IgnoringNan(Expression& e, Op extremum, const Values& x) {
  if (IsFloat(x[0]->dtype()) && e.context().policy.calls_host_for_exact_bits)
    ExpectNoOppositeZeros(e, x);
  Value* first = e.Apply(Op::kSelect, {e.Apply(Op::kIsNan, {x[0]}), x[1], x[0]});
  Value* second = e.Apply(Op::kSelect, {e.Apply(Op::kIsNan, {x[1]}), x[0], x[1]});
  return e.Apply(extremum, {first, second});
}

Value* Reciprocal(Expression& e, const Values& x) {
  return e.Apply(Op::kDivide, {e.Number(x[0]->dtype(), 1), x[0]});
}

void RequireNoNegative(Expression& e, Value* exponent) {
  const DType dtype = exponent->dtype();
  if (!IsSigned(dtype)) return;
  if (exponent->is_array()) {
    exponent = ir::Reduce(e.builder(), Op::kMinimum, exponent, ir::AllAxes(exponent->type.rank()),
                          false, e.context().deopt.FailureExit());
  }
  e.context().deopt.Check(e.builder().LessEqual(e.Number(dtype, 0), exponent),
                          Reason::kIntegerRaisedToNegativePower);
}

// Whether NumPy's loop for `power` has an exact formula for this scalar exponent.
bool HasExactPower(double exponent) {
  if (NumpyRelease() >= Release{2, 3}) return std::ranges::count(kSpecialExponents, exponent) != 0;
  return exponent == 2 && NumpyRelease() >= Release{2, 1};
}

Value* Power(Expression& e, Values x) {
  Value* base = x[0];
  if (IsFloat(base->dtype()) && !x[1]->is_array() && !x[1]->is_constant() &&
      e.context().policy.calls_host_for_exact_bits)
    x[1] = SpecializeExponent(e.context(), x[1]);
  if (!IsFloat(base->dtype())) {
    RequireNoNegative(e, x[1]);
  } else if (x[1]->is_constant()) {
    const double exponent = x[1]->AsDouble();
    if (exponent == 3) return e.Apply(Op::kCube, {base});
    if (exponent == 4) return e.Apply(Op::kFourthPower, {base});
    if (!HasExactPower(exponent) && e.context().policy.needs_exact_bits)
      return e.Apply(Op::kPower, x);
    if (exponent == 2) return e.Apply(Op::kMultiply, {base, base});
    if (exponent == 1) return base;
    if (exponent == 0) return e.Number(base->dtype(), 1);
    if (exponent == -1) return Reciprocal(e, {base});
    if (exponent == 0.5) return e.Apply(Op::kSqrt, {base});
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
void AdaptComparedInt(Context& context, AbstractValues& operands) {
  for (const int side : {0, 1}) {
    const AbstractValue*& number = operands[side];
    const AbstractValue* other = operands[1 - side];
    if (!number->is_python_scalar() || !IsInteger(number->dtype()) || !IsInteger(other->dtype()))
      continue;
    const bool narrow =
        other->is_array() &&
        context.deopt.Speculate(FitsIn(context.builder, number->ir_value, other->dtype()),
                                Reason::kIntOutOfRangeForArrayDtype);
    number = context.values.Numpy(narrow ? context.builder.Cast(number->ir_value, other->dtype())
                                         : number->ir_value);
  }
}

bool IsNumpyObject(PyObject* ufunc) { return UfuncNamed(AsUfunc(ufunc).name) == ufunc; }

Value* Compute(Expression& expression, PyObject* ufunc, const std::vector<DType>& loop,
               int output) {
  const std::string name = AsUfunc(ufunc).name;
  const int arity = AsUfunc(ufunc).nin;
  Values operands;
  for (int i = 0; i < arity; ++i) operands.push_back(expression.Operand(i, loop[i]));
  // Our maths functions compute float16 in float32, and NumPy's `float_power` has its own
  // algorithm. For exact bits, both need NumPy's loop.
  const bool has_other_bits =
      expression.context().policy.calls_host_for_exact_bits &&
      (name == "float_power" || (loop[0] == DType::kFloat16 && MathFunctionNamed(name)));
  // A package can call a ufunc's loop, even if its format has no name for our operation.
  const auto* primitive = std::ranges::find(ir::kOps, name, &ir::OpInfo::name);
  const bool is_unnamed = expression.context().policy.is_serialized &&
                          primitive != ir::kOps.end() && ir::IsUfunc(primitive->op) &&
                          (primitive->support & ir::kInPackages) == 0;
  if (!HasPrimitives(ufunc, loop[0]) || has_other_bits || is_unnamed) {
    if (ufunc == UfuncNamed("divide") && !operands[1]->is_array()) {
      if (Value* quotient = TryToDivideComplex(expression, operands[0], operands[1]))
        return quotient;
    }
    return expression.CallLoop(AddressOfLoop(expression.context(), ufunc, loop), operands,
                               arity + output, loop[arity + output], !IsNumpyObject(ufunc));
  }
  if (IsComplex(loop[0]) && !name.starts_with("logical_"))
    return ComputeComplex(expression, name, operands);
  const Ufunc& known = Ufuncs().at(name);
  return loop[0] != loop[arity - 1] ? CompareAcrossSigns(expression, known, operands)
                                    : known.compute(expression, operands);
}

struct Options {
  const AbstractValue* target = nullptr;
  const AbstractValue* mask = nullptr;
  std::optional<DType> dtype = {};
};

const AbstractValue* ApplyWith(Context& context, PyObject* ufunc, AbstractValues operands,
                               const Options& options) {
  const std::string name = AsUfunc(ufunc).name;
  if (IsNumpyObject(ufunc) && IsComparison(name)) AdaptComparedInt(context, operands);
  const std::vector<DType> loop = ResolveLoop(ufunc, operands, options.dtype);
  if (!IsNumpyObject(ufunc) && options.target != nullptr && options.target->is_array() &&
      !context.policy.writes_to_copies) {
    Expect(context,
           context.builder.LessEqual(context.builder.Product(options.target->shape()),
                                     context.builder.Int(tuning::kMostElementsOfForeignUpdate)));
  }
  Expression expression(context, name, operands, options.target, options.mask);
  if (const std::optional<Op> op = IsNumpyObject(ufunc) ? MathFunctionNamed(name) : std::nullopt;
      op.has_value() && IsFloat(loop[0]) && context.policy.calls_host_for_exact_bits) {
    ExpectUsualPath(context, *op, loop[0], operands, options.target);
    if (op == Op::kPower && operands[1]->rank() > 0) {
      Value* exponents = expression.Operand(1, operands[1]->dtype());
      ExpectUsualPathOfPower(context, exponents, expression.order());
    }
  }
  if (IsNumpyObject(ufunc) && IsComplex(loop[0]) && context.policy.calls_host_for_exact_bits)
    ExpectUsualComplexPath(context, name, loop[0], operands, options.target);
  AbstractValues results;
  for (int output = 0; output < AsUfunc(ufunc).nout; ++output)
    results.push_back(expression.Finish(Compute(expression, ufunc, loop, output)));
  return results.size() == 1 ? results[0] : context.values.Tuple(results);
}

const AbstractValue* CallUfunc(Context& context, PyObject* ufunc, const Call& call) {
  const PyUFuncObject& info = AsUfunc(ufunc);
  if (info.core_enabled != 0 || info.nin == 0 || info.nargs > runtime::InnerLoop::kMostArrays)
    Refuse(call);
  if (std::ssize(call.positional) < info.nin) core::BailOut(Reason::kArgumentMissing);
  const std::string_view name = info.name;
  // NumPy warns that a positional `out` is deprecated for these.
  if (std::ssize(call.positional) > info.nin && (name == "maximum" || name == "minimum") &&
      NumpyRelease() >= Release{2, 4})
    Refuse(call);
  const auto [out, where, dtype] =
      Call{call.name, {call.positional.begin() + info.nin, call.positional.end()}, call.keywords}
          .Bind(0, {"out", "*where", "*dtype"});
  Options options = {IsAbsent(out) ? nullptr : out};
  if (options.target != nullptr && out->form == Form::kTuple && out->items.size() == 1)
    options.target = out->items[0];
  if (options.target != nullptr && info.nout != 1) Refuse(call);
  if (where != nullptr &&
      (!where->is_scalar() || where->dtype() != DType::kBool || !where->ir_value->Is(1))) {
    options.mask = Nd(context, where).abstract_value();
    if (options.target == nullptr || !options.target->is_array() || options.target->rank() == 0 ||
        options.mask->dtype() != DType::kBool)
      Refuse(call);
  }
  if (!IsAbsent(dtype)) options.dtype = ParseDType(context, dtype, DType::kFloat64);
  AbstractValues operands;
  for (int i = 0; i < info.nin; ++i)
    operands.push_back(Nd(context, call.positional[i]).abstract_value());
  return ApplyWith(context, ufunc, operands, options);
}

}  // namespace

bool HasPrimitives(PyObject* ufunc, DType dtype) {
  const std::string name = AsUfunc(ufunc).name;
  if (!IsNumpyObject(ufunc) || !Ufuncs().contains(name)) return false;
  if (name.starts_with("logical_")) return true;
  if (IsComplex(dtype)) return HasComplexForm(name);
  // For float16, these either have their own rules for signed zeros or would be rounded twice.
  constexpr std::array kNotForHalves = {"minimum", "maximum", "fmin",    "fmax", "deg2rad",
                                        "radians", "rad2deg", "degrees", "power"};
  if (dtype == DType::kFloat16) return std::ranges::count(kNotForHalves, name) == 0;
  return IsFloat(dtype) || name != "reciprocal";
}

Value* ComputeUfunc(Expression& expression, const std::string& name,
                    const std::vector<DType>& loop) {
  return Compute(expression, UfuncNamed(name), loop, 0);
}

const AbstractValue* ApplyUfunc(Context& context, const std::string& name,
                                const AbstractValues& operands, const AbstractValue* target) {
  return ApplyWith(context, UfuncNamed(name), operands, {target});
}

bool IsCompiledUfunc(PyObject* object) {
  if (object == nullptr || !IsUfunc(object)) return false;
  const PyUFuncObject& info = AsUfunc(object);
  return IsNumpyObject(object) ||
         std::any_of(info.types, info.types + (ptrdiff_t{info.ntypes} * info.nargs),
                     [](char type) { return type != NPY_OBJECT; });
}

FunctionTable::Entry EntryOfUfunc(PyObject* ufunc) {
  return {(IsNumpyObject(ufunc) ? "np." : "") + std::string(AsUfunc(ufunc).name),
          [ufunc](Context& context, const Call& call) { return CallUfunc(context, ufunc, call); },
          FunctionTable::Effect::kReads};
}

}  // namespace stillframe::capture::numpy
