// Operators on any values: which of NumPy, Python's numbers and tuples is meant.
#include "frame_eval/trace/operators.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "codegen/graph/arrays.h"
#include "frame_eval/capture/instructions.h"
#include "frame_eval/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using ir::Value;

bool IsNumpy(const Term* term) { return term->is_numeric() && !term->is_python_scalar(); }

bool IsSingleton(const Term* term) { return term->Is(Py_None) || term->Is(Py_Ellipsis); }

// Strings, dtypes, types and `None` compare without running anything of the user's.
Value* ConstantsEqual(Tracer& tracer, const Term* left, const Term* right) {
  if ((left->is_python_scalar() && IsSingleton(right)) ||
      (right->is_python_scalar() && IsSingleton(left))) {
    return tracer.builder.Bool(false);
  }
  PyObject* first = tracer.inputs.AsConstant(left);
  PyObject* second = tracer.inputs.AsConstant(right);
  if (first == nullptr || second == nullptr || PyBytes_Check(first) || PyBytes_Check(second))
    return nullptr;
  const int equal = PyObject_RichCompareBool(first, second, Py_EQ);
  if (equal >= 0) return tracer.builder.Bool(equal != 0);
  PyErr_Clear();
  trace::Fails("a comparison raises");
}

// Python compares items by identity first, which a NaN would show; so only integers are taken.
Value* ItemsEqual(Tracer& tracer, const Term* left, const Term* right) {
  const bool are_numbers = left->is_scalar() && right->is_scalar();
  const auto may_be_nan = [&](const Term* number) {
    return IsFloat(number->dtype()) &&
           !tracer.builder.Apply(ir::Op::kIsNan, {number->value})->Is(0);
  };
  if (left->is_array() || right->is_array() ||
      (are_numbers && may_be_nan(left) && may_be_nan(right))) {
    trace::Unsupported("a comparison of containers that hold arrays or floats");
  }
  return Truth(tracer, ApplyOperator(tracer, Operator::kEqual, {left, right}));
}

Value* TuplesEqual(Tracer& tracer, const Term* left, const Term* right) {
  const Terms first = ItemsOf(tracer, left, "a comparison of");
  const Terms second = ItemsOf(tracer, right, "a comparison of");
  Value* equal = tracer.builder.Bool(first.size() == second.size());
  for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    equal = tracer.builder.And(equal, ItemsEqual(tracer, first[i], second[i]));
  }
  return equal;
}

const Term* ApplyToTuples(Tracer& tracer, Operator op, const Term* left, const Term* right) {
  if (op == Operator::kMultiply && !IsTuple(left)) std::swap(left, right);
  if (!IsTuple(left)) return nullptr;
  Terms items;
  const auto append = [&](const Term* tuple) {
    std::ranges::copy(ItemsOf(tracer, tuple, "arithmetic on"), std::back_inserter(items));
  };
  if (op == Operator::kAdd && IsTuple(right)) {
    append(left);
    append(right);
  } else if (op == Operator::kMultiply && right->is_python_scalar() && !IsFloat(right->dtype())) {
    const int64_t count = tracer.StaticInt(right, "a number of repeats");
    if (count > kMostUnrolledItems) return nullptr;
    for (int64_t i = 0; i < count; ++i) append(left);
  } else {
    return nullptr;
  }
  return items.size() <= kMostUnrolledItems ? tracer.terms.Tuple(items) : nullptr;
}

}  // namespace

const Term* ApplyOperator(Tracer& tracer, Operator op, const Terms& operands, bool in_place) {
  tracer.NoteArithmetic();
  if (std::ranges::any_of(operands, IsNumpy))
    return numpy::ApplyOperator(tracer, op, operands, in_place);
  if (std::ranges::all_of(operands, &Term::is_python_scalar))
    return ApplyToNumbers(tracer, op, operands);
  const Term* left = operands.front();
  const Term* right = operands.back();
  if (op == Operator::kEqual || op == Operator::kNotEqual) {
    Value* equal = IsTuple(left) && IsTuple(right) ? TuplesEqual(tracer, left, right)
                                                   : ConstantsEqual(tracer, left, right);
    if (equal != nullptr)
      return tracer.terms.Python(op == Operator::kEqual ? equal : tracer.builder.Not(equal));
  } else if (const Term* tuple = ApplyToTuples(tracer, op, left, right)) {
    return tuple;
  }
  trace::UnsupportedOn(absl::StrCat("`", trace::InfoOf(op).symbol, "` on"),
                       left->is_python_scalar() ? right : left);
}

Value* Truth(Tracer& tracer, const Term* term) {
  ir::Builder& builder = tracer.builder;
  if (term->is_scalar()) return builder.Cast(term->value, DType::kBool);
  if (term->is_array()) {
    tracer.Check(builder.Equal(builder.Product(term->shape()), builder.Int(1)),
                 "the truth of an array is ambiguous");
    return builder.Cast(
        ir::GetElement(builder, term->value, ir::Values(term->rank(), builder.Int(0))),
        DType::kBool);
  }
  if (term->form == Form::kFunction || term->IsObjectOf(&PyFunction_Type))
    return builder.Bool(true);
  if (PyObject* constant = tracer.inputs.AsConstant(term))
    return builder.Bool(PyObject_IsTrue(constant) == 1);
  if (term->IsObjectOf(&PyLong_Type)) return builder.Bool(true);
  return builder.Less(builder.Int(0), Length(tracer, term));
}

Value* IsSame(Tracer& tracer, const Term* left, const Term* right) {
  ir::Builder& builder = tracer.builder;
  const auto is_bool = [](const Term* term) {
    return term->is_python_scalar() && term->dtype() == DType::kBool;
  };
  if (is_bool(left) && is_bool(right)) return builder.Equal(left->value, right->value);
  if (is_bool(left) || is_bool(right)) return builder.Bool(false);
  if (left->form == Form::kConstant && right->form == Form::kConstant)
    return builder.Bool(left->object == right->object);
  if (left == right || IsSingleton(left) || IsSingleton(right)) return builder.Bool(left == right);
  trace::Unsupported(absl::StrCat("`is` between ", Describe(left), " and ", Describe(right)));
}

Value* Contains(Tracer& tracer, const Term* container, const Term* item) {
  Value* found = tracer.builder.Bool(false);
  for (const Term* candidate : ItemsOf(tracer, container, "`in` on")) {
    found = tracer.builder.Or(found, ItemsEqual(tracer, item, candidate));
  }
  return found;
}

const Term* Choose(Tracer& tracer, Value* condition, const Term* first, const Term* second) {
  if (first->is_scalar() && first->form == second->form && first->dtype() == second->dtype()) {
    return tracer.terms.Make(
        {first->form, tracer.builder.Select(condition, first->value, second->value)});
  }
  return tracer.Decide(condition) ? first : second;
}

}  // namespace stillframe::capture
