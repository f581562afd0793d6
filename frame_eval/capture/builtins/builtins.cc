// Captures the built-in functions that work on single values, such as `range`, `len`, `abs` and
// `int`. Those that consume an iterable are in folds.cc and collectors.cc.
#include <algorithm>
#include <numeric>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/cpython/operators.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using ir::Value;

Value* ScalarArgument(Context& context, const Call& call, const AbstractValue* argument) {
  argument = numpy::Unwrap(
      context,
      AsBuiltIn(context, argument, call.name == "int" ? Name<"__int__">() : Name<"__float__">()));
  if (!argument->is_scalar() || IsComplex(argument->dtype()))
    core::BailOutOn({Reason::kFunctionOfValue, call.name}, argument);
  return argument->ir_value;
}

Value* ScalarOrZero(Context& context, const Call& call) {
  const auto [x] = call.Bind(0, {"/x"});
  return x != nullptr ? ScalarArgument(context, call, x) : context.builder.Int(0);
}

const AbstractValue* Range(Context& context, const Call& call) {
  call.Bind(1, {"/start", "/stop", "/step"});
  AbstractValues bounds;
  for (const AbstractValue* argument : call.positional) {
    Value* bound = numpy::AsIndex(context, AsBuiltIn(context, argument, Name<"__index__">()));
    if (bound == nullptr && argument->is_numeric()) core::BailOut(Reason::kRangeBoundNoInteger);
    if (bound == nullptr) core::BailOutOn(Reason::kRangeBoundedBy, argument);
    bounds.push_back(context.values.Python(bound));
  }
  if (bounds.size() == 1) bounds.insert(bounds.begin(), context.values.Int(0));
  if (bounds.size() == 2) bounds.push_back(context.values.Int(1));
  context.deopt.Check(context.builder.Cast(bounds[2]->ir_value, DType::kBool),
                      Reason::kRangeStepZero);
  return context.values.Compound(Form::kRange, bounds);
}

const AbstractValue* Slice(Context& context, const Call& call) {
  call.Bind(1, {"/start", "/stop", "/step"});
  AbstractValues bounds = call.positional;
  if (bounds.size() == 1) bounds.insert(bounds.begin(), context.values.None());
  bounds.resize(3, context.values.None());
  return context.values.Compound(Form::kSlice, bounds);
}

const AbstractValue* Round(Context& context, const Call& call) {
  const auto [number, digits] = call.Bind(1, {"number", "ndigits"});
  if (CallSpecial(context, Name<"__round__">(),
                  IsAbsent(digits) ? AbstractValues{number} : AbstractValues{number, digits}))
    return nullptr;
  if (!IsAbsent(digits))
    return PlainCall::Of("builtins", "round", Need::kBuiltIn, {number, digits})
        .Load(context, number);
  if (!number->is_numeric() || IsComplex(number->dtype()))
    core::BailOutOn(Reason::kRoundOf, number);
  if (!number->is_python_scalar() && (number->is_array() || number->dtype() == DType::kBool))
    core::BailOut(Reason::kValueCannotBeRounded);
  return context.values.Python(
      numpy::TruncateToInt(context, context.builder.Apply(ir::Op::kRint, {number->ir_value})));
}

const AbstractValue* DivMod(Context& context, const Call& call) {
  const auto [x, y] = call.Bind(2, {"/x", "/y"});
  if (!x->is_numeric() || !y->is_numeric())
    core::BailOutOn(Reason::kDivmodOf, x->is_numeric() ? y : x);
  std::vector<ir::ErrorSite>& sites = context.builder.graph().error_sites;
  const size_t first_site = sites.size();
  const AbstractValues results = {ApplyOperator(context, Operator::kFloorDivide, {x, y}),
                                  ApplyOperator(context, Operator::kRemainder, {x, y})};
  // NumPy's warnings name the two operations together as `divmod`.
  for (const AbstractValue* result : results) {
    if (result->is_array()) result->ir_value->node->label = "divmod";
  }
  for (size_t i = first_site; i < sites.size(); ++i) {
    std::string& name = sites[i].sources[0].name;
    if (name.ends_with("floor_divide") || name.ends_with("remainder"))
      name = name.starts_with("scalar ") ? "scalar divmod" : "divmod";
  }
  return context.values.Tuple(results);
}

const AbstractValue* ApplyOperatorOfBuiltin(Context& context, Operator op,
                                            const AbstractValues& operands) {
  return OperateOrLibraryCall(
      context, [&] { return ApplyOperator(context, op, operands); }, "operator",
      ToString(cpython::MethodOf(op)), FunctionTable::Effect::kReads, operands);
}

// Captures `int(text)` or `float(text)`. A constant such as `float("inf")` is folded.
const AbstractValue* Parse(Context& context, const Call& call, const AbstractValue* likely) {
  const AbstractValue* text = call.positional[0];
  if (text->form != Form::kConstant || call.name != "float" || call.positional.size() != 1 ||
      !call.keywords.empty()) {
    return PlainCall{FindInModule("builtins", call.name.c_str()), Need::kAtom, call}.Load(context,
                                                                                          likely);
  }
  const PyRef number = PyRef::Steal(PyFloat_FromString(text->object));
  if (!number) core::BailOut({Reason::kPythonError, TakeErrorText()});
  return context.values.Constant(number.get());
}

bool TakesText(const Call& call) {
  return !call.positional.empty() && TypeOf(call.positional[0]) == &PyUnicode_Type;
}

}  // namespace

void AddBuiltins(FunctionTable& table) {
  const auto add = [&](const char* name, const core::Handler& handler) {
    table.Add("builtins", name, handler);
  };
  add("range", Range);
  add("slice", Slice);

  add("round", Round);
  add("divmod", DivMod);

  add("len", [](Context& context, const Call& call) {
    const auto [x] = call.Bind(1, {"/x"});
    const AbstractValue* sized = x;
    if (CallSpecial(context, Name<"__len__">(), {x}, ResultUse::kLength))
      return static_cast<const AbstractValue*>(nullptr);
    return OperateOrLibraryCall(context,
                                [&] { return context.values.Python(Length(context, sized)); },
                                "builtins", "len", FunctionTable::Effect::kReads, {x});
  });
  add("abs", [](Context& context, const Call& call) {
    const auto [x] = call.Bind(1, {"/x"});
    return CallOverload(context, Operator::kAbsolute, {x}, false)
               ? nullptr
               : ApplyOperatorOfBuiltin(context, Operator::kAbsolute, {x});
  });
  add("pow", [](Context& context, const Call& call) {
    const auto [base, exp, mod] = call.Bind(2, {"base", "exp", "mod"});
    if (!IsAbsent(mod))
      return PlainCall::Of("builtins", "pow", Need::kAtom, {base, exp, mod})
          .Load(context, context.values.Int(0));
    return ApplyOperatorOfBuiltin(context, Operator::kPower, {base, exp});
  });

  add("bool", [](Context& context, const Call& call) {
    const auto [x] = call.Bind(0, {"/x"});
    return x != nullptr ? context.values.Python(Truth(context, x)) : context.values.Bool(false);
  });
  add("int", [](Context& context, const Call& call) {
    if (TakesText(call)) return Parse(context, call, context.values.Int(0));
    return context.values.Python(numpy::TruncateToInt(context, ScalarOrZero(context, call)));
  });
  add("float", [](Context& context, const Call& call) {
    if (call.positional.size() == 1 && call.keywords.empty() && HasUserClass(call.positional[0])) {
      const AbstractValue* method = LookUpInClass(context, call.positional[0], Name<"__float__">());
      if (IsPythonFunction(method))
        return Delegate(context, "as_float", {method, call.positional[0]});
    }
    if (TakesText(call)) return Parse(context, call, context.values.Float(0));
    return context.values.Python(
        context.builder.Cast(ScalarOrZero(context, call), DType::kFloat64));
  });
}

}  // namespace stillframe::capture
