// Python's built-in functions.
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

Value* ScalarArgument(Tracer& tracer, const Call& call, const Term* argument) {
  argument = numpy::Unwrap(
      tracer,
      AsBuiltIn(tracer, argument, call.name == "int" ? Name<"__int__">() : Name<"__float__">()));
  if (!argument->is_scalar() || IsComplex(argument->dtype()))
    trace::UnsupportedOn("`" + call.name + "` of", argument);
  return argument->value;
}

Value* ScalarOrZero(Tracer& tracer, const Call& call) {
  const auto [x] = call.Bind(0, {"/x"});
  return x != nullptr ? ScalarArgument(tracer, call, x) : tracer.builder.Int(0);
}

const Term* Range(Tracer& tracer, const Call& call) {
  call.Bind(1, {"/start", "/stop", "/step"});
  Terms bounds;
  for (const Term* argument : call.positional) {
    Value* bound = numpy::AsIndex(tracer, AsBuiltIn(tracer, argument, Name<"__index__">()));
    if (bound == nullptr && argument->is_numeric()) trace::Fails("a range's bound is no integer");
    if (bound == nullptr) trace::UnsupportedOn("a range bounded by", argument);
    bounds.push_back(tracer.terms.Python(bound));
  }
  if (bounds.size() == 1) bounds.insert(bounds.begin(), tracer.terms.Int(0));
  if (bounds.size() == 2) bounds.push_back(tracer.terms.Int(1));
  tracer.Check(tracer.builder.Cast(bounds[2]->value, DType::kBool), "a range's step is zero");
  return tracer.terms.Compound(Form::kRange, bounds);
}

const Term* Slice(Tracer& tracer, const Call& call) {
  call.Bind(1, {"/start", "/stop", "/step"});
  Terms bounds = call.positional;
  if (bounds.size() == 1) bounds.insert(bounds.begin(), tracer.terms.None());
  bounds.resize(3, tracer.terms.None());
  return tracer.terms.Compound(Form::kSlice, bounds);
}

const Term* Round(Tracer& tracer, const Call& call) {
  const auto [number, digits] = call.Bind(1, {"number", "ndigits"});
  if (CallSpecial(tracer, Name<"__round__">(),
                  IsAbsent(digits) ? Terms{number} : Terms{number, digits}))
    return nullptr;
  if (!IsAbsent(digits))
    return PlainCall::Of("builtins", "round", "t", {number, digits}).Load(tracer, number);
  if (!number->is_numeric() || IsComplex(number->dtype()))
    trace::UnsupportedOn("`round` of", number);
  if (!number->is_python_scalar() && (number->is_array() || number->dtype() == DType::kBool))
    trace::Fails("a value cannot be rounded");
  return tracer.terms.Python(
      numpy::TruncateToInt(tracer, tracer.builder.Apply(ir::Op::kRint, {number->value})));
}

const Term* DivMod(Tracer& tracer, const Call& call) {
  const auto [x, y] = call.Bind(2, {"/x", "/y"});
  if (!x->is_numeric() || !y->is_numeric())
    trace::UnsupportedOn("`divmod` of", x->is_numeric() ? y : x);
  std::vector<ir::ErrorSite>& sites = tracer.builder.graph().error_sites;
  const size_t first_site = sites.size();
  const Terms results = {ApplyOperator(tracer, Operator::kFloorDivide, {x, y}),
                         ApplyOperator(tracer, Operator::kRemainder, {x, y})};
  // To NumPy's warnings, the two are one operation.
  for (const Term* result : results) {
    if (result->is_array()) result->value->node->symbol = "divmod";
  }
  for (size_t i = first_site; i < sites.size(); ++i) {
    std::string& name = sites[i].sources[0].name;
    if (name.ends_with("floor_divide") || name.ends_with("remainder"))
      name = name.starts_with("scalar ") ? "scalar divmod" : "divmod";
  }
  return tracer.terms.Tuple(results);
}

const Term* ApplyOperatorOfBuiltin(Tracer& tracer, Operator op, const Terms& operands) {
  return OperateOrLibraryCall(
      tracer, [&] { return ApplyOperator(tracer, op, operands); }, "operator",
      ToString(cpython::MethodOf(op)), FunctionTable::Effect::kReads, operands);
}

// As `int(x)` or `float(x)`.
const Term* Parse(Tracer& tracer, const Call& call, const Term* likely) {
  const Term* text = call.positional[0];
  if (text->form != Form::kConstant || call.name != "float" || call.positional.size() != 1 ||
      !call.keywords.empty()) {
    return PlainCall{FindInModule("builtins", call.name.c_str()), "n", call}.Load(tracer, likely);
  }
  const PyRef number = PyRef::Steal(PyFloat_FromString(text->object));
  if (!number) trace::Fails(TakeErrorText());
  return tracer.terms.Constant(number.get());
}

bool TakesText(const Call& call) {
  return !call.positional.empty() && TypeOf(call.positional[0]) == &PyUnicode_Type;
}

}  // namespace

void AddBuiltins(FunctionTable& table) {
  const auto add = [&](const char* name, const trace::Handler& handler) {
    table.Add("builtins", name, handler);
  };
  add("range", Range);
  add("slice", Slice);

  add("round", Round);
  add("divmod", DivMod);

  add("len", [](Tracer& tracer, const Call& call) {
    const auto [x] = call.Bind(1, {"/x"});
    const Term* sized = x;
    if (CallSpecial(tracer, Name<"__len__">(), {x}, ResultUse::kLength))
      return static_cast<const Term*>(nullptr);
    return OperateOrLibraryCall(tracer, [&] { return tracer.terms.Python(Length(tracer, sized)); },
                                "builtins", "len", FunctionTable::Effect::kReads, {x});
  });
  add("abs", [](Tracer& tracer, const Call& call) {
    const auto [x] = call.Bind(1, {"/x"});
    return CallOverload(tracer, Operator::kAbsolute, {x}, false)
               ? nullptr
               : ApplyOperatorOfBuiltin(tracer, Operator::kAbsolute, {x});
  });
  add("pow", [](Tracer& tracer, const Call& call) {
    const auto [base, exp, mod] = call.Bind(2, {"base", "exp", "mod"});
    if (!IsAbsent(mod))
      return PlainCall::Of("builtins", "pow", "n", {base, exp, mod})
          .Load(tracer, tracer.terms.Int(0));
    return ApplyOperatorOfBuiltin(tracer, Operator::kPower, {base, exp});
  });

  add("bool", [](Tracer& tracer, const Call& call) {
    const auto [x] = call.Bind(0, {"/x"});
    return x != nullptr ? tracer.terms.Python(Truth(tracer, x)) : tracer.terms.Bool(false);
  });
  add("int", [](Tracer& tracer, const Call& call) {
    if (TakesText(call)) return Parse(tracer, call, tracer.terms.Int(0));
    return tracer.terms.Python(numpy::TruncateToInt(tracer, ScalarOrZero(tracer, call)));
  });
  add("float", [](Tracer& tracer, const Call& call) {
    if (call.positional.size() == 1 && call.keywords.empty() && HasUsersClass(call.positional[0])) {
      const Term* method = InClass(tracer, call.positional[0], Name<"__float__">());
      if (IsPythonFunction(method))
        return Delegate(tracer, "as_float", {method, call.positional[0]});
    }
    if (TakesText(call)) return Parse(tracer, call, tracer.terms.Float(0));
    return tracer.terms.Python(tracer.builder.Cast(ScalarOrZero(tracer, call), DType::kFloat64));
  });
}

}  // namespace stillframe::capture
