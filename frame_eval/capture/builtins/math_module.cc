// Captures the functions of the `math` module, with the same bits as CPython gives.
//
// Most call the C library, as CPython does. Where CPython has its own algorithm, the runtime has a
// matching one. Where Python would raise, a check fails and the interpreter makes the call.
#include <numbers>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/core/arithmetic.h"
#include "frame_eval/capture/numpy/arguments.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "runtime/math/functions.h"
#include "runtime/math/gamma.h"

namespace stillframe::capture {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

Values Floats(Context& context, const Call& call, size_t count) {
  if (!call.keywords.empty() || call.positional.size() != count) {
    core::BailOut({Reason::kUnusualArguments, call.name});
  }
  Values values;
  for (const AbstractValue* argument : call.positional) {
    argument = numpy::Unwrap(context, argument);
    if (!argument->is_scalar() || IsComplex(argument->dtype()))
      core::BailOutOn({Reason::kFunctionOfValue, call.name}, argument);
    values.push_back(context.builder.Cast(argument->ir_value, DType::kFloat64));
  }
  return values;
}

// Deoptimises where Python raises: on a NaN from arguments that are not NaNs, and on an infinity
// from finite arguments.
Value* Checked(Context& context, Value* result, const Values& arguments) {
  ir::Builder& builder = context.builder;
  Value* excused = builder.Bool(false);
  for (Value* argument : arguments) {
    Value* carried =
        builder.And(builder.Apply(Op::kIsInf, {argument}), builder.Apply(Op::kIsInf, {result}));
    excused = builder.Or(excused, builder.Or(builder.Apply(Op::kIsNan, {argument}), carried));
  }
  context.deopt.Check(builder.Or(builder.Apply(Op::kIsFinite, {result}), excused),
                      Reason::kMathDomainError);
  return result;
}

core::Handler Library(const std::string& name, size_t arity) {
  return [name, arity](Context& context, const Call& call) {
    const Values x = Floats(context, call, arity);
    return context.values.Python(Checked(context, core::CallMath(context.builder, name, x), x));
  };
}

// Captures `gamma` or `lgamma`. The runtime's function has CPython's bits for arguments in the
// usual range. Once an argument has been outside it, CPython's own function is called instead.
core::Handler OfGammaKind(const char* name, const char* import, double most) {
  return [=](Context& context, const Call& call) {
    ir::Builder& builder = context.builder;
    Value* x = Floats(context, call, 1)[0];
    Value* is_usual = builder.And(
        builder.LessEqual(builder.Float(DType::kFloat64, runtime::kLeastGammaArgument), x),
        builder.Less(x, builder.Float(DType::kFloat64, most)));
    if (!context.policy.calls_host_for_exact_bits || context.policy.is_final ||
        context.deopt.Speculate(is_usual, Reason::kExtremeGammaArgument))
      return Library(import, 1)(context, call);
    context.graph.NoteArithmetic();
    return PlainCall{
        FindInModule("math", name), Need::kAtom, {call.name, {context.values.Python(x)}}}
        .Load(context, context.values.Float(0));
  };
}

core::Handler Primitive(Op op) {
  return [op](Context& context, const Call& call) {
    return context.values.Python(context.builder.Apply(op, Floats(context, call, Info(op).arity)));
  };
}

core::Handler Scaled(double factor) {
  return [factor](Context& context, const Call& call) {
    return context.values.Python(context.builder.Multiply(
        Floats(context, call, 1)[0], context.builder.Float(DType::kFloat64, factor)));
  };
}

core::Handler Rounding(Op op) {
  return [op](Context& context, const Call& call) {
    Value* number = Floats(context, call, 1)[0];
    const AbstractValue* argument = call.positional[0];
    if (argument->is_python_scalar() && !IsFloat(argument->dtype()))
      number = context.builder.Cast(argument->ir_value, DType::kInt64);
    // Among NumPy's scalars, only `np.float64` has `__trunc__`, which it inherits from `float`.
    if (op == Op::kTrunc && !argument->is_python_scalar() &&
        (argument->is_array() || argument->dtype() != DType::kFloat64)) {
      core::BailOut(Reason::kNumpyScalarHasNoTrunc);
    }
    return context.values.Python(
        numpy::TruncateToInt(context, context.builder.Apply(op, {number})));
  };
}

const AbstractValue* Sqrt(Context& context, const Call& call) {
  ir::Builder& builder = context.builder;
  Value* x = Floats(context, call, 1)[0];
  context.deopt.Check(builder.Not(builder.Less(x, builder.Float(DType::kFloat64, 0))),
                      Reason::kMathSqrtOfNegativeNumber);
  return context.values.Python(builder.Apply(Op::kSqrt, {x}));
}

const AbstractValue* Log(Context& context, const Call& call) {
  AbstractValues logarithms;
  for (Value* x : Floats(context, call, call.positional.size() == 2 ? 2 : 1)) {
    logarithms.push_back(
        context.values.Python(Checked(context, core::CallMath(context.builder, "log", {x}), {x})));
  }
  return logarithms.size() == 1 ? logarithms[0]
                                : ApplyToNumbers(context, Operator::kDivide, logarithms);
}

const AbstractValue* Hypot(Context& context, const Call& call) {
  Values parts = Floats(context, call, call.positional.size() == 3 ? 3 : 2);
  parts.resize(3, context.builder.Float(DType::kFloat64, 0));
  ir::Builder& builder = context.builder;
  if (!context.policy.calls_host_for_exact_bits || context.policy.is_final)
    return context.values.Python(core::CallMath(builder, "norm", parts));
  Value* norm = core::CallMath(builder, "certain_norm", parts);
  if (numpy::IsUsually(context, builder.Not(builder.Less(norm, builder.Float(DType::kFloat64, 0)))))
    return context.values.Python(norm);
  AbstractValues numbers;
  for (size_t i = 0; i < call.positional.size(); ++i)
    numbers.push_back(context.values.Python(parts[i]));
  context.graph.NoteArithmetic();
  return PlainCall{FindInModule("math", "hypot"), Need::kAtom, {call.name, numbers}}.Load(
      context, context.values.Float(0));
}

// Captures a function of integers. The runtime's function returns a negative number where Python
// raises, or where the result does not fit in 64 bits.
core::Handler OfIntegers(const std::string& name, size_t arity) {
  return [name, arity](Context& context, const Call& call) {
    Floats(context, call, arity);
    Values integers;
    for (const AbstractValue* argument : call.positional) {
      if (integers.emplace_back(numpy::AsIndex(context, argument)) == nullptr)
        core::BailOut(Reason::kArgumentNoInteger);
    }
    Value* result = core::CallMath(context.builder, name, integers);
    context.deopt.Check(context.builder.LessEqual(context.builder.Int(0), result),
                        Reason::kArgumentNegativeOrTooLarge);
    return context.values.Python(result);
  };
}

const AbstractValue* IsClose(Context& context, const Call& call) {
  const auto [a, b, rel_tol, abs_tol] = call.Bind(2, {"a", "b", "*rel_tol", "*abs_tol"});
  ir::Builder& builder = context.builder;
  const auto or_else = [&](const AbstractValue* given, double number) {
    return given != nullptr ? given : context.values.Python(builder.Float(DType::kFloat64, number));
  };
  const Values x =
      Floats(context, {call.name, {a, b, or_else(rel_tol, 1e-9), or_else(abs_tol, 0)}}, 4);
  Value* zero = builder.Float(DType::kFloat64, 0);
  context.deopt.Check(builder.Not(builder.Or(builder.Less(x[2], zero), builder.Less(x[3], zero))),
                      Reason::kToleranceNegative);
  const auto magnitude = [&](Value* number) { return builder.Apply(Op::kAbsolute, {number}); };
  Value* gap = magnitude(builder.Subtract(x[0], x[1]));
  Value* close = builder.LessEqual(gap, x[3]);
  for (Value* side : {x[0], x[1]})
    close = builder.Or(close, builder.LessEqual(gap, magnitude(builder.Multiply(x[2], side))));
  for (Value* side : {x[0], x[1]})
    close = builder.And(close, builder.Not(builder.Apply(Op::kIsInf, {side})));
  return context.values.Python(builder.Or(builder.Equal(x[0], x[1]), close));
}

const AbstractValue* ModF(Context& context, const Call& call) {
  ir::Builder& builder = context.builder;
  Value* x = Floats(context, call, 1)[0];
  Value* whole = builder.Apply(Op::kTrunc, {x});
  // The fraction has the sign of `x`, even if it is zero. Unlike `copysign`, negating keeps its
  // derivative there.
  const auto mirrored = [&](Value* number) {
    return builder.Select(builder.Apply(Op::kSignbit, {x}), builder.Apply(Op::kNegative, {number}),
                          number);
  };
  Value* magnitude =
      builder.Select(builder.Apply(Op::kIsInf, {x}), builder.Float(DType::kFloat64, 0),
                     builder.Subtract(mirrored(x), mirrored(whole)));
  return context.values.Tuple(
      {context.values.Python(mirrored(magnitude)), context.values.Python(whole)});
}

const AbstractValue* LdExp(Context& context, const Call& call) {
  const Values x = Floats(context, call, 2);
  const AbstractValue* exponent = call.positional[1];
  if (!exponent->is_python_scalar() || IsFloat(exponent->dtype()))
    core::BailOut(Reason::kExponentNoInt);
  return context.values.Python(Checked(context, core::CallMath(context.builder, "ldexp", x), x));
}

}  // namespace

void AddMathModule(FunctionTable& table) {
  const auto add = [&](const char* name, const core::Handler& handler) {
    table.Add("math", name, handler);
  };
  add("sqrt", Sqrt);
  add("log", Log);
  add("hypot", Hypot);
  add("gamma", OfGammaKind("gamma", "tgamma", runtime::kMostGammaArgument));
  add("lgamma", OfGammaKind("lgamma", "lgamma", runtime::kMostLogGammaArgument));
  add("isclose", IsClose);

  add("modf", ModF);
  add("ldexp", LdExp);
  for (const char* name : {"isqrt", "factorial"}) add(name, OfIntegers(name, 1));
  for (const char* name : {"gcd", "lcm", "comb"}) add(name, OfIntegers(name, 2));
  // The first entry for a function wins, so these do not replace the handlers above.
#define SF_UNARY(name) add(#name, Library(#name, 1));
#define SF_BINARY(name) add(#name, Library(#name, 2));
  SF_UNARY_LIBM_FUNCTIONS(SF_UNARY)
  SF_BINARY_LIBM_FUNCTIONS(SF_BINARY)
#undef SF_UNARY
#undef SF_BINARY
  add("fabs", Primitive(Op::kAbsolute));
  add("copysign", Primitive(Op::kCopysign));
  add("isnan", Primitive(Op::kIsNan));
  add("isinf", Primitive(Op::kIsInf));
  add("isfinite", Primitive(Op::kIsFinite));
  add("floor", Rounding(Op::kFloor));
  add("ceil", Rounding(Op::kCeil));
  add("trunc", Rounding(Op::kTrunc));
  add("radians", Scaled(std::numbers::pi / 180));
  add("degrees", Scaled(180 / std::numbers::pi));
}

}  // namespace stillframe::capture
