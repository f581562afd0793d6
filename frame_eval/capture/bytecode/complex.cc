// Python's complex numbers, as pairs of floats. What is not simple arithmetic is left to Python's
// own functions.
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

// Python multiplies up to here, and takes logarithms beyond.
constexpr int64_t kHighestMultipliedPower = 100;

struct Parts {
  Value* real;
  Value* imaginary;  // Null for a real number.
};

bool IsComplex(const Term* term) { return term->form == Form::kComplex; }

Parts PartsOf(Tracer& tracer, const Term* number, bool may_stay_real) {
  if (IsComplex(number)) return {number->items[0]->value, number->items[1]->value};
  return {tracer.builder.Cast(number->value, DType::kFloat64),
          may_stay_real ? nullptr : tracer.builder.Float(DType::kFloat64, 0)};
}

const Term* Make(Tracer& tracer, Parts parts) {
  return tracer.terms.Compound(
      Form::kComplex, {tracer.terms.Python(parts.real), tracer.terms.Python(parts.imaginary)});
}

const Term* Zero(Tracer& tracer) {
  return Make(tracer, PartsOf(tracer, tracer.terms.Int(0), false));
}

Parts SumOfParts(ir::Builder& builder, Op op, Parts left, Parts right) {
  Value* real = builder.Apply(op, {left.real, right.real});
  if (right.imaginary == nullptr) return {real, left.imaginary};
  if (left.imaginary != nullptr)
    return {real, builder.Apply(op, {left.imaginary, right.imaginary})};
  return {real, op == Op::kAdd ? right.imaginary : builder.Apply(Op::kNegative, {right.imaginary})};
}

Parts ProductOfParts(Tracer& tracer, Parts left, Parts right) {
  ir::Builder& builder = tracer.builder;
  if (left.imaginary == nullptr) std::swap(left, right);
  if (right.imaginary == nullptr)
    return {builder.Multiply(left.real, right.real), builder.Multiply(left.imaginary, right.real)};
  const Parts product = {builder.Subtract(builder.Multiply(left.real, right.real),
                                          builder.Multiply(left.imaginary, right.imaginary)),
                         builder.Add(builder.Multiply(left.real, right.imaginary),
                                     builder.Multiply(left.imaginary, right.real))};
  if (cpython::kMixesRealAndComplex) {
    tracer.Check(builder.Not(builder.And(builder.Apply(Op::kIsNan, {product.real}),
                                         builder.Apply(Op::kIsNan, {product.imaginary}))),
                 "a complex product is not a number");
  }
  return product;
}

Parts Power(Tracer& tracer, Parts base, int64_t exponent) {
  ir::Builder& builder = tracer.builder;
  Parts power = PartsOf(tracer, tracer.terms.Int(1), false);
  for (; exponent > 0; exponent >>= 1) {
    if ((exponent & 1) != 0) power = ProductOfParts(tracer, power, base);
    if (exponent > 1) base = ProductOfParts(tracer, base, base);
  }
  tracer.Check(builder.And(builder.Apply(Op::kIsFinite, {power.real}),
                           builder.Apply(Op::kIsFinite, {power.imaginary})),
               "a complex power overflows");
  return power;
}

const Term* Complex(Tracer& tracer, const Call& call) {
  const auto [real, imaginary] = call.Bind(0, {"real", "imag"});
  const auto part = [&](const Term* given) {
    return PartsOf(tracer, given != nullptr ? given : tracer.terms.Int(0), true).real;
  };
  const auto is_real = [](const Term* given) {
    return given == nullptr || (given->is_scalar() && !stillframe::IsComplex(given->dtype()));
  };
  if (is_real(real) && is_real(imaginary)) return Make(tracer, {part(real), part(imaginary)});
  if (imaginary == nullptr && IsComplex(real)) return real;
  if (imaginary == nullptr && real->is_scalar()) return numpy::PythonComplex(tracer, real->value);
  trace::Unsupported("`complex` with these arguments");
}

// Python's functions take these NumPy scalars as the floats that they are.
const Term* AsPython(Tracer& tracer, const Term* term) {
  return term->form == Form::kNumpyScalar && term->dtype() == DType::kFloat64
             ? tracer.terms.Python(term->value)
             : term;
}

}  // namespace

const Term* ApplyToComplex(Tracer& tracer, Operator op, const Terms& operands) {
  ir::Builder& builder = tracer.builder;
  const Term* left = operands.front();
  const Term* right = AsPython(tracer, operands.back());
  const auto is_number = [](const Term* term) {
    return IsComplex(term) || term->is_python_scalar();
  };
  if (!is_number(left) || !is_number(right) || (!IsComplex(left) && !IsComplex(right)))
    return nullptr;
  const Parts x = PartsOf(tracer, left, cpython::kMixesRealAndComplex);
  const Parts y = PartsOf(tracer, right, cpython::kMixesRealAndComplex);
  const auto call = [&](const Term* likely) {
    return PlainCall{FindInModule("operator", ToString(cpython::MethodOf(op)).c_str()),
                     "n",
                     {cpython::SymbolOf(op), {left, right}}}
        .Load(tracer, likely);
  };
  switch (op) {
    case Operator::kAdd:
      return Make(tracer, SumOfParts(builder, Op::kAdd, x, y));
    case Operator::kSubtract:
      return Make(tracer, SumOfParts(builder, Op::kSubtract, x, y));
    case Operator::kMultiply:
      return Make(tracer, ProductOfParts(tracer, x, y));
    case Operator::kPositive:
      return left;
    case Operator::kNegative:
      return Make(tracer, {builder.Apply(Op::kNegative, {x.real}),
                           builder.Apply(Op::kNegative, {x.imaginary})});
    case Operator::kAbsolute: {
      Value* modulus = trace::CallMath(builder, "hypot", {x.real, x.imaginary});
      tracer.Check(builder.Apply(Op::kIsFinite, {modulus}), "a modulus is not finite");
      return tracer.terms.Python(modulus);
    }
    case Operator::kPower: {
      const bool is_small = TypeOf(right) == &PyLong_Type && right->value->is_constant() &&
                            right->value->bits > 0 && right->value->bits <= kHighestMultipliedPower;
      return is_small ? Make(tracer, Power(tracer, x, right->value->bits)) : call(Zero(tracer));
    }
    case Operator::kDivide:
      return call(Zero(tracer));
    case Operator::kEqual:
    case Operator::kNotEqual:
      return call(tracer.terms.Bool(false));
    default:
      trace::Fails("an operator does not apply to complex numbers");
  }
}

void AddComplex(FunctionTable& table) {
  table.Add("builtins", "complex", Complex);
  table.AddMethod(&PyComplex_Type, "conjugate", [](Tracer& tracer, const Call& call) {
    const auto [self] = call.Bind(1, {"/self"});
    if (!IsComplex(self)) trace::UnsupportedOn("`conjugate` of", self);
    return Make(tracer, {self->items[0]->value,
                         tracer.builder.Apply(Op::kNegative, {self->items[1]->value})});
  });
  for (const char* name :
       {"exp", "log", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "rect", "phase"}) {
    table.Add("cmath", name, [name](Tracer& tracer, Call call) {
      for (const Term*& argument : call.positional) argument = AsPython(tracer, argument);
      tracer.NoteArithmetic();
      return PlainCall{FindInModule("cmath", name), "n", call}.Load(
          tracer, std::string_view(name) == "phase" ? tracer.terms.Float(0) : Zero(tracer));
    });
  }
}

}  // namespace stillframe::capture
