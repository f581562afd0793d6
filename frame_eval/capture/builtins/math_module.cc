// The `math` module. It calls the C library, as CPython does, and so gives the same bits.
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

Values Floats(Tracer& tracer, const Call& call, size_t count) {
  if (!call.keywords.empty() || call.positional.size() != count) {
    trace::Unsupported("`" + call.name + "` with these arguments");
  }
  Values values;
  for (const Term* argument : call.positional) {
    argument = numpy::Unwrap(tracer, argument);
    if (!argument->is_scalar() || IsComplex(argument->dtype()))
      trace::UnsupportedOn("`" + call.name + "` of", argument);
    values.push_back(tracer.builder.Cast(argument->value, DType::kFloat64));
  }
  return values;
}

// Python raises where a NaN comes from numbers, or an infinity from finite ones.
Value* Checked(Tracer& tracer, Value* result, const Values& arguments) {
  ir::Builder& builder = tracer.builder;
  Value* excused = builder.Bool(false);
  for (Value* argument : arguments) {
    Value* carried =
        builder.And(builder.Apply(Op::kIsInf, {argument}), builder.Apply(Op::kIsInf, {result}));
    excused = builder.Or(excused, builder.Or(builder.Apply(Op::kIsNan, {argument}), carried));
  }
  tracer.Check(builder.Or(builder.Apply(Op::kIsFinite, {result}), excused),
               "a `math` function is out of its domain or range");
  return result;
}

trace::Handler Library(const std::string& name, size_t arity) {
  return [name, arity](Tracer& tracer, const Call& call) {
    const Values x = Floats(tracer, call, arity);
    return tracer.terms.Python(Checked(tracer, trace::CallMath(tracer.builder, name, x), x));
  };
}

// The runtime's function has CPython's bits for the usual arguments, and the rest are left to it.
trace::Handler OfGammaKind(const char* name, const char* import, double most) {
  return [=](Tracer& tracer, const Call& call) {
    ir::Builder& builder = tracer.builder;
    Value* x = Floats(tracer, call, 1)[0];
    Value* is_usual = builder.And(
        builder.LessEqual(builder.Float(DType::kFloat64, runtime::kLeastGammaArgument), x),
        builder.Less(x, builder.Float(DType::kFloat64, most)));
    if (!tracer.CallsHostForExactBits() || tracer.lessons.exports.has_value() ||
        tracer.Speculate(is_usual, "an argument of a gamma function is negative or extreme"))
      return Library(import, 1)(tracer, call);
    tracer.NoteArithmetic();
    return PlainCall{FindInModule("math", name), "n", {call.name, {tracer.terms.Python(x)}}}.Load(
        tracer, tracer.terms.Float(0));
  };
}

trace::Handler Primitive(Op op) {
  return [op](Tracer& tracer, const Call& call) {
    return tracer.terms.Python(tracer.builder.Apply(op, Floats(tracer, call, Info(op).arity)));
  };
}

trace::Handler Scaled(double factor) {
  return [factor](Tracer& tracer, const Call& call) {
    return tracer.terms.Python(tracer.builder.Multiply(
        Floats(tracer, call, 1)[0], tracer.builder.Float(DType::kFloat64, factor)));
  };
}

trace::Handler Rounding(Op op) {
  return [op](Tracer& tracer, const Call& call) {
    Value* number = Floats(tracer, call, 1)[0];
    const Term* argument = call.positional[0];
    if (argument->is_python_scalar() && !IsFloat(argument->dtype()))
      number = tracer.builder.Cast(argument->value, DType::kInt64);
    // Of NumPy's scalars, only the one that is a Python float has `__trunc__`.
    if (op == Op::kTrunc && !argument->is_python_scalar() &&
        (argument->is_array() || argument->dtype() != DType::kFloat64)) {
      trace::Fails("a NumPy scalar has no `__trunc__`");
    }
    return tracer.terms.Python(numpy::TruncateToInt(tracer, tracer.builder.Apply(op, {number})));
  };
}

const Term* Sqrt(Tracer& tracer, const Call& call) {
  ir::Builder& builder = tracer.builder;
  Value* x = Floats(tracer, call, 1)[0];
  tracer.Check(builder.Not(builder.Less(x, builder.Float(DType::kFloat64, 0))),
               "`math.sqrt` of a negative number");
  return tracer.terms.Python(builder.Apply(Op::kSqrt, {x}));
}

const Term* Log(Tracer& tracer, const Call& call) {
  Terms logarithms;
  for (Value* x : Floats(tracer, call, call.positional.size() == 2 ? 2 : 1)) {
    logarithms.push_back(
        tracer.terms.Python(Checked(tracer, trace::CallMath(tracer.builder, "log", {x}), {x})));
  }
  return logarithms.size() == 1 ? logarithms[0]
                                : ApplyToNumbers(tracer, Operator::kDivide, logarithms);
}

const Term* Hypot(Tracer& tracer, const Call& call) {
  Values parts = Floats(tracer, call, call.positional.size() == 3 ? 3 : 2);
  parts.resize(3, tracer.builder.Float(DType::kFloat64, 0));
  ir::Builder& builder = tracer.builder;
  if (!tracer.CallsHostForExactBits() || tracer.lessons.exports.has_value())
    return tracer.terms.Python(trace::CallMath(builder, "norm", parts));
  Value* norm = trace::CallMath(builder, "certain_norm", parts);
  if (numpy::IsUsually(tracer, builder.Not(builder.Less(norm, builder.Float(DType::kFloat64, 0)))))
    return tracer.terms.Python(norm);
  Terms numbers;
  for (size_t i = 0; i < call.positional.size(); ++i)
    numbers.push_back(tracer.terms.Python(parts[i]));
  tracer.NoteArithmetic();
  return PlainCall{FindInModule("math", "hypot"), "n", {call.name, numbers}}.Load(
      tracer, tracer.terms.Float(0));
}

// The runtime's function is negative where Python raises, or where its result is too long.
trace::Handler OfIntegers(const std::string& name, size_t arity) {
  return [name, arity](Tracer& tracer, const Call& call) {
    Floats(tracer, call, arity);
    Values integers;
    for (const Term* argument : call.positional) {
      if (integers.emplace_back(numpy::AsIndex(tracer, argument)) == nullptr)
        trace::Fails("an argument is no integer");
    }
    Value* result = trace::CallMath(tracer.builder, name, integers);
    tracer.Check(tracer.builder.LessEqual(tracer.builder.Int(0), result),
                 "an argument is negative, or an int needs more than 64 bits");
    return tracer.terms.Python(result);
  };
}

const Term* IsClose(Tracer& tracer, const Call& call) {
  const auto [a, b, rel_tol, abs_tol] = call.Bind(2, {"a", "b", "*rel_tol", "*abs_tol"});
  ir::Builder& builder = tracer.builder;
  const auto or_else = [&](const Term* given, double number) {
    return given != nullptr ? given : tracer.terms.Python(builder.Float(DType::kFloat64, number));
  };
  const Values x =
      Floats(tracer, {call.name, {a, b, or_else(rel_tol, 1e-9), or_else(abs_tol, 0)}}, 4);
  Value* zero = builder.Float(DType::kFloat64, 0);
  tracer.Check(builder.Not(builder.Or(builder.Less(x[2], zero), builder.Less(x[3], zero))),
               "a tolerance is negative");
  const auto magnitude = [&](Value* number) { return builder.Apply(Op::kAbsolute, {number}); };
  Value* gap = magnitude(builder.Subtract(x[0], x[1]));
  Value* close = builder.LessEqual(gap, x[3]);
  for (Value* side : {x[0], x[1]})
    close = builder.Or(close, builder.LessEqual(gap, magnitude(builder.Multiply(x[2], side))));
  for (Value* side : {x[0], x[1]})
    close = builder.And(close, builder.Not(builder.Apply(Op::kIsInf, {side})));
  return tracer.terms.Python(builder.Or(builder.Equal(x[0], x[1]), close));
}

const Term* ModF(Tracer& tracer, const Call& call) {
  ir::Builder& builder = tracer.builder;
  Value* x = Floats(tracer, call, 1)[0];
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
  return tracer.terms.Tuple({tracer.terms.Python(mirrored(magnitude)), tracer.terms.Python(whole)});
}

const Term* LdExp(Tracer& tracer, const Call& call) {
  const Values x = Floats(tracer, call, 2);
  const Term* exponent = call.positional[1];
  if (!exponent->is_python_scalar() || IsFloat(exponent->dtype()))
    trace::Fails("an exponent is no int");
  return tracer.terms.Python(Checked(tracer, trace::CallMath(tracer.builder, "ldexp", x), x));
}

}  // namespace

void AddMathModule(FunctionTable& table) {
  const auto add = [&](const char* name, const trace::Handler& handler) {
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
  // The first entry for a function is the one that counts.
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
