// Captures Python's complex numbers as pairs of floats. Simple arithmetic is spelt out on the
// parts. Division, general powers and `cmath` call CPython's own functions, and so keep their
// special cases.
#include <algorithm>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/core/arithmetic.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/cpython/operators.h"

namespace stillframe::capture {
namespace {

using ir::Op;
using ir::Value;

// CPython computes a whole power by multiplying up to this exponent, and by logarithms beyond it.
constexpr int64_t kHighestMultipliedPower = 100;

struct Parts {
  Value* real;
  Value* imaginary;  // Null for a real number.
};

bool IsComplex(const AbstractValue* value) { return value->form == Form::kComplex; }

Parts PartsOf(Context& context, const AbstractValue* number, bool may_stay_real) {
  if (IsComplex(number)) return {number->items[0]->ir_value, number->items[1]->ir_value};
  return {context.builder.Cast(number->ir_value, DType::kFloat64),
          may_stay_real ? nullptr : context.builder.Float(DType::kFloat64, 0)};
}

const AbstractValue* Make(Context& context, Parts parts) {
  return context.values.Compound(
      Form::kComplex, {context.values.Python(parts.real), context.values.Python(parts.imaginary)});
}

const AbstractValue* Zero(Context& context) {
  return Make(context, PartsOf(context, context.values.Int(0), false));
}

Parts SumOfParts(ir::Builder& builder, Op op, Parts left, Parts right) {
  Value* real = builder.Apply(op, {left.real, right.real});
  if (right.imaginary == nullptr) return {real, left.imaginary};
  if (left.imaginary != nullptr)
    return {real, builder.Apply(op, {left.imaginary, right.imaginary})};
  return {real, op == Op::kAdd ? right.imaginary : builder.Apply(Op::kNegative, {right.imaginary})};
}

Parts ProductOfParts(Context& context, Parts left, Parts right) {
  ir::Builder& builder = context.builder;
  if (left.imaginary == nullptr) std::swap(left, right);
  if (right.imaginary == nullptr)
    return {builder.Multiply(left.real, right.real), builder.Multiply(left.imaginary, right.real)};
  const Parts product = {builder.Subtract(builder.Multiply(left.real, right.real),
                                          builder.Multiply(left.imaginary, right.imaginary)),
                         builder.Add(builder.Multiply(left.real, right.imaginary),
                                     builder.Multiply(left.imaginary, right.real))};
  if (cpython::kMixesRealAndComplex) {
    context.deopt.Check(builder.Not(builder.And(builder.Apply(Op::kIsNan, {product.real}),
                                                builder.Apply(Op::kIsNan, {product.imaginary}))),
                        Reason::kComplexProductNotNumber);
  }
  return product;
}

Parts Power(Context& context, Parts base, int64_t exponent) {
  ir::Builder& builder = context.builder;
  Parts power = PartsOf(context, context.values.Int(1), false);
  for (; exponent > 0; exponent >>= 1) {
    if ((exponent & 1) != 0) power = ProductOfParts(context, power, base);
    if (exponent > 1) base = ProductOfParts(context, base, base);
  }
  context.deopt.Check(builder.And(builder.Apply(Op::kIsFinite, {power.real}),
                                  builder.Apply(Op::kIsFinite, {power.imaginary})),
                      Reason::kComplexPowerOverflows);
  return power;
}

const AbstractValue* Complex(Context& context, const Call& call) {
  const auto [real, imaginary] = call.Bind(0, {"real", "imag"});
  const auto part = [&](const AbstractValue* given) {
    return PartsOf(context, given != nullptr ? given : context.values.Int(0), true).real;
  };
  const auto is_real = [](const AbstractValue* given) {
    return given == nullptr || (given->is_scalar() && !stillframe::IsComplex(given->dtype()));
  };
  if (is_real(real) && is_real(imaginary)) return Make(context, {part(real), part(imaginary)});
  if (imaginary == nullptr && IsComplex(real)) return real;
  if (imaginary == nullptr && real->is_scalar())
    return numpy::PythonComplex(context, real->ir_value);
  core::BailOut(Reason::kComplexWithArguments);
}

// `np.float64` is a subclass of `float`, so Python's functions treat it as a plain float.
const AbstractValue* AsPython(Context& context, const AbstractValue* value) {
  return value->form == Form::kNumpyScalar && value->dtype() == DType::kFloat64
             ? context.values.Python(value->ir_value)
             : value;
}

}  // namespace

const AbstractValue* ApplyToComplex(Context& context, Operator op, const AbstractValues& operands) {
  ir::Builder& builder = context.builder;
  const AbstractValue* left = operands.front();
  const AbstractValue* right = AsPython(context, operands.back());
  const auto is_number = [](const AbstractValue* value) {
    return IsComplex(value) || value->is_python_scalar();
  };
  if (!is_number(left) || !is_number(right) || (!IsComplex(left) && !IsComplex(right)))
    return nullptr;
  const Parts x = PartsOf(context, left, cpython::kMixesRealAndComplex);
  const Parts y = PartsOf(context, right, cpython::kMixesRealAndComplex);
  const auto call = [&](const AbstractValue* likely) {
    return PlainCall{FindInModule("operator", ToString(cpython::MethodOf(op)).c_str()),
                     Need::kAtom,
                     {cpython::SymbolOf(op), {left, right}}}
        .Load(context, likely);
  };
  switch (op) {
    case Operator::kAdd:
      return Make(context, SumOfParts(builder, Op::kAdd, x, y));
    case Operator::kSubtract:
      return Make(context, SumOfParts(builder, Op::kSubtract, x, y));
    case Operator::kMultiply:
      return Make(context, ProductOfParts(context, x, y));
    case Operator::kPositive:
      return left;
    case Operator::kNegative:
      return Make(context, {builder.Apply(Op::kNegative, {x.real}),
                            builder.Apply(Op::kNegative, {x.imaginary})});
    case Operator::kAbsolute: {
      Value* modulus = core::CallMath(builder, "hypot", {x.real, x.imaginary});
      context.deopt.Check(builder.Apply(Op::kIsFinite, {modulus}), Reason::kModulusNotFinite);
      return context.values.Python(modulus);
    }
    case Operator::kPower: {
      const bool is_small = TypeOf(right) == &PyLong_Type && right->ir_value->is_constant() &&
                            right->ir_value->bits > 0 &&
                            right->ir_value->bits <= kHighestMultipliedPower;
      return is_small ? Make(context, Power(context, x, right->ir_value->bits))
                      : call(Zero(context));
    }
    case Operator::kDivide:
      return call(Zero(context));
    case Operator::kEqual:
    case Operator::kNotEqual:
      return call(context.values.Bool(false));
    default:
      core::BailOut(Reason::kOperatorDoesNotApplyToComplexNumbers);
  }
}

void AddComplex(FunctionTable& table) {
  table.Add("builtins", "complex", Complex);
  table.AddMethod(&PyComplex_Type, "conjugate", [](Context& context, const Call& call) {
    const auto [self] = call.Bind(1, {"/self"});
    if (!IsComplex(self)) core::BailOutOn(Reason::kConjugateOf, self);
    return Make(context, {self->items[0]->ir_value,
                          context.builder.Apply(Op::kNegative, {self->items[1]->ir_value})});
  });
  for (const char* name :
       {"exp", "log", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "rect", "phase"}) {
    table.Add("cmath", name, [name](Context& context, Call call) {
      for (const AbstractValue*& argument : call.positional) argument = AsPython(context, argument);
      context.graph.NoteArithmetic();
      return PlainCall{FindInModule("cmath", name), Need::kAtom, call}.Load(
          context, std::string_view(name) == "phase" ? context.values.Float(0) : Zero(context));
    });
  }
}

}  // namespace stillframe::capture
