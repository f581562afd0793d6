// Operators on any values: which of NumPy, Python's numbers and its containers is meant.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/cpython/operators.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

// A longer list is likely to be indexed by a variable, and so to become real anyway.
constexpr int64_t kMostRepeatsOfList = 8;

bool IsNumpy(const Term* term) { return term->is_numeric() && !term->is_python_scalar(); }
bool IsInt(const Term* term) { return term->is_python_scalar() && !IsFloat(term->dtype()); }

PlainCall CallOf(Operator op, bool in_place, const char* needs, const Terms& operands) {
  return {FindInModule("operator", ToString(cpython::MethodOf(op, in_place)).c_str()),
          needs,
          {cpython::SymbolOf(op), operands}};
}

// `+` and `*` of tuples or lists whose items are known; null otherwise.
const Term* ApplyToItems(Tracer& tracer, Operator op, const Term* sequence, const Term* other) {
  const bool is_tuple = IsTuple(sequence);
  const auto items_of = [&](const Term* term) {
    return is_tuple && !tracer.lessons.generalizes ? tracer.objects.Items(term)
                                                   : UnrolledItems(tracer, term);
  };
  std::optional<Terms> items = items_of(sequence);
  if (!items.has_value()) return nullptr;
  // CPython gives back the tuple itself where it would be copied.
  if (op == Operator::kAdd) {
    const std::optional<Terms> more = items_of(other);
    if (!more.has_value()) return nullptr;
    if (is_tuple && (more->empty() || items->empty())) return more->empty() ? sequence : other;
    items->insert(items->end(), more->begin(), more->end());
  } else {
    const ir::Value* count = is_tuple && !tracer.lessons.generalizes
                                 ? tracer.inputs.Specialize(other->value)
                                 : other->value;
    if (count == nullptr || !count->is_constant() ||
        count->bits > (is_tuple ? kMostUnrolledItems : kMostRepeatsOfList))
      return nullptr;
    if (is_tuple && count->bits == 1) return sequence;
    const Terms once = std::exchange(*items, {});
    for (int64_t i = 0; i < count->bits; ++i) items->insert(items->end(), once.begin(), once.end());
  }
  return items->size() <= kMostUnrolledItems
             ? tracer.terms.Compound(is_tuple ? Form::kTuple : Form::kList, *items)
             : nullptr;
}

const Term* ApplyToSequences(Tracer& tracer, Operator op, const Terms& operands, bool in_place) {
  const bool is_swapped = op == Operator::kMultiply && IsInt(operands[0]);
  const Term* sequence = operands[is_swapped ? 1 : 0];
  const Term* other = operands[is_swapped ? 0 : 1];
  const bool is_text = TypeOf(sequence) == &PyUnicode_Type;
  if (!IsTuple(sequence) && !IsList(sequence) && !is_text) return nullptr;
  if (in_place && IsList(operands[0])) {
    if (op != Operator::kAdd) return nullptr;
    Extend(tracer, sequence, other);
    return sequence;
  }
  if (is_text && op == Operator::kRemainder) return CallOf(op, false, "t", operands).Text(tracer);
  const bool applies = op == Operator::kAdd ? TypeOf(other) == TypeOf(sequence)
                                            : op == Operator::kMultiply && IsInt(other);
  if (!applies) return nullptr;
  if (const Term* known = is_text ? nullptr : ApplyToItems(tracer, op, sequence, other))
    return known;
  trace::Models& models = tracer.objects.models;
  const Term* item = models.Item(sequence);
  return CallOf(op, false, "a", operands)
      .Create(tracer, models.Like(TypeOf(sequence), item != nullptr ? item : models.Item(other)));
}

const Term* ApplyToSets(Tracer& tracer, Operator op, const Terms& operands, bool in_place) {
  const auto is_set = [](const Term* term) {
    return TypeOf(term) == &PySet_Type || TypeOf(term) == &PyFrozenSet_Type;
  };
  const bool applies = op == Operator::kAnd || op == Operator::kOr || op == Operator::kXor ||
                       op == Operator::kSubtract;
  if (!applies || !std::ranges::all_of(operands, is_set)) return nullptr;
  if (in_place && TypeOf(operands[0]) == &PySet_Type) {
    CallOf(op, true, "mk", operands).Perform(tracer);
    return operands[0];
  }
  trace::Models& models = tracer.objects.models;
  return CallOf(op, false, "k", operands)
      .Create(tracer, models.Like(TypeOf(operands[0]), models.Item(operands[0])));
}

const Term* Compare(Tracer& tracer, Operator op, const Terms& operands) {
  if (op == Operator::kEqual || op == Operator::kNotEqual) {
    if (ir::Value* equal = AreEqual(tracer, operands[0], operands[1]))
      return tracer.terms.Python(op == Operator::kEqual ? equal : tracer.builder.Not(equal));
  }
  Require(tracer, 'k', operands[1], absl::StrCat("`", cpython::SymbolOf(op), "` with"));
  return CallOf(op, false, "ca", operands).Load(tracer, tracer.terms.Bool(false));
}

// `int | float`, for `isinstance`.
const Term* UnionOfTypes(Tracer& tracer, Operator op, const Terms& operands) {
  const auto is_constant = [](const Term* term) { return term->form == Form::kConstant; };
  if (op != Operator::kOr || !std::ranges::all_of(operands, is_constant) ||
      std::ranges::none_of(operands, IsClass))
    return nullptr;
  const PyRef both = PyRef::Steal(PyNumber_Or(operands[0]->object, operands[1]->object));
  if (!both) trace::Fails(TakeErrorText());
  return tracer.terms.Constant(both.get());
}

const Term* ApplyToObjects(Tracer& tracer, Operator op, const Terms& operands, bool in_place) {
  for (const Term* operand : operands) {
    if (TypeOf(operand) == &PyLong_Type && !operand->is_numeric())
      trace::Fails("an int needs more than 64 bits");
  }
  if (cpython::IsUnary(op)) return nullptr;
  if (cpython::IsComparison(op)) return Compare(tracer, op, operands);
  if (const Term* sequence = ApplyToSequences(tracer, op, operands, in_place)) return sequence;
  if (const Term* set = ApplyToSets(tracer, op, operands, in_place)) return set;
  const auto is_dict = [](const Term* term) { return TypeOf(term) == &PyDict_Type; };
  if (op != Operator::kOr || !std::ranges::all_of(operands, is_dict))
    return UnionOfTypes(tracer, op, operands);
  if (in_place) {
    UpdateDict(tracer, operands[0], operands[1], /*may_overwrite=*/true);
    return operands[0];
  }
  trace::Models& models = tracer.objects.models;
  return CallOf(op, false, "i", operands)
      .Create(tracer,
              models.Like(&PyDict_Type, models.Item(operands[1]), models.Value(operands[1])));
}

}  // namespace

const Term* ApplyOperator(Tracer& tracer, Operator op, const Terms& given, bool in_place) {
  Terms operands = given;
  for (const Term*& operand : operands) operand = tracer.Settle(operand);
  // NumPy would take an enum's member as an int of 64 bits, not as one of Python's.
  if (!in_place || !HasUsersClass(operands[0])) {
    const bool has_numpy = std::ranges::any_of(operands, IsNumpy);
    if (!has_numpy) operands[0] = AsBuiltIn(tracer, operands[0], cpython::MethodOf(op));
    if (!has_numpy && operands.size() == 2)
      operands[1] = AsBuiltIn(tracer, operands[1], cpython::ReflectedMethodOf(op));
  }
  const Term* result = ApplyToComplex(tracer, op, operands);
  if (result == nullptr && std::ranges::all_of(operands, &Term::is_python_scalar))
    result = ApplyToNumbers(tracer, op, operands);
  const bool formats = op == Operator::kRemainder && TypeOf(operands[0]) == &PyUnicode_Type;
  if (result == nullptr && !formats && std::ranges::any_of(operands, IsNumpy))
    result = numpy::ApplyOperator(tracer, op, operands, in_place);
  if (result != nullptr) {
    tracer.NoteArithmetic();
    return result;
  }
  if (const Term* object = ApplyToObjects(tracer, op, operands, in_place)) return object;
  trace::UnsupportedOn(absl::StrCat("`", cpython::SymbolOf(op), "` on"),
                       operands[0]->is_python_scalar() ? operands.back() : operands[0]);
}

const Term* Choose(Tracer& tracer, ir::Value* condition, const Term* first, const Term* second) {
  if (first->is_scalar() && first->form == second->form && first->dtype() == second->dtype()) {
    return tracer.terms.Make(
        {first->form, tracer.builder.Select(condition, first->value, second->value)});
  }
  return tracer.Decide(condition) ? first : second;
}

}  // namespace stillframe::capture
