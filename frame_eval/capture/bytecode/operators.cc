// Captures operators. Those on numbers and arrays are passed on to numbers.cc, complex.cc and
// capture/numpy. Those on sequences, strings, sets and dicts are handled here.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/cpython/operators.h"
#include "frame_eval/objects/operations/packed_sequences.h"
#include "frame_eval/objects/operations/plain.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

bool IsNumpy(const AbstractValue* value) {
  return value->is_numeric() && !value->is_python_scalar();
}
bool IsInt(const AbstractValue* value) {
  return value->is_python_scalar() && !IsFloat(value->dtype());
}

PlainCall CallOf(Operator op, bool in_place, Needs needs, const AbstractValues& operands) {
  return {FindInModule("operator", ToString(cpython::MethodOf(op, in_place)).c_str()),
          needs,
          {cpython::SymbolOf(op), operands}};
}

// Captures `+` or `*` of tuples or lists whose items are known. Otherwise it returns null.
const AbstractValue* ApplyToItems(Context& context, Operator op, const AbstractValue* sequence,
                                  const AbstractValue* other) {
  const bool is_tuple = IsTuple(sequence);
  const auto items_of = [&](const AbstractValue* value) {
    return is_tuple && !context.request.generalizes ? context.objects.Items(value)
                                                    : UnrolledItems(context, value);
  };
  std::optional<AbstractValues> items = items_of(sequence);
  if (!items.has_value()) return nullptr;
  // Where the result equals a tuple operand, CPython returns that operand and not a copy.
  if (op == Operator::kAdd) {
    const std::optional<AbstractValues> more = items_of(other);
    if (!more.has_value()) return nullptr;
    if (is_tuple && (more->empty() || items->empty())) return more->empty() ? sequence : other;
    items->insert(items->end(), more->begin(), more->end());
  } else {
    const ir::Value* count = is_tuple && !context.request.generalizes
                                 ? context.inputs.Specialize(other->ir_value)
                                 : other->ir_value;
    if (count == nullptr || !count->is_constant() ||
        count->bits > (is_tuple ? tuning::kMostUnrolledItems : tuning::kMostRepeatsOfList))
      return nullptr;
    if (is_tuple && count->bits == 1) return sequence;
    const AbstractValues once = std::exchange(*items, {});
    for (int64_t i = 0; i < count->bits; ++i) items->insert(items->end(), once.begin(), once.end());
  }
  return items->size() <= tuning::kMostUnrolledItems
             ? context.values.Compound(is_tuple ? Form::kTuple : Form::kList, *items)
             : nullptr;
}

const AbstractValue* ApplyToSequences(Context& context, Operator op, const AbstractValues& operands,
                                      bool in_place) {
  const bool is_swapped = op == Operator::kMultiply && IsInt(operands[0]);
  const AbstractValue* sequence = operands[is_swapped ? 1 : 0];
  const AbstractValue* other = operands[is_swapped ? 0 : 1];
  const bool is_text = TypeOf(sequence) == &PyUnicode_Type;
  const bool is_packed = objects::IsPackedSequence(TypeOf(sequence));
  if (!IsTuple(sequence) && !IsList(sequence) && !is_text && !is_packed) return nullptr;
  if (in_place && IsList(operands[0])) {
    if (op != Operator::kAdd) return nullptr;
    Extend(context, sequence, other);
    return sequence;
  }
  if (is_text && op == Operator::kRemainder)
    return CallOf(op, false, Need::kBuiltIn, operands).Text(context);
  const bool applies = op == Operator::kAdd ? TypeOf(other) == TypeOf(sequence)
                                            : op == Operator::kMultiply && IsInt(other);
  if (!applies) return nullptr;
  if (is_packed && in_place && !is_swapped && TypeOf(sequence) != &PyBytes_Type) {
    CallOf(op, true, {Need::kChanged, Need::kAnything}, operands).Perform(context);
    return sequence;
  }
  if (is_packed) return CallOf(op, false, Need::kAnything, operands).Create(context, sequence);
  if (const AbstractValue* known = is_text ? nullptr : ApplyToItems(context, op, sequence, other))
    return known;
  core::TypePredictor& predictor = context.objects.predictor;
  const AbstractValue* item = predictor.Item(sequence);
  return CallOf(op, false, Need::kAnything, operands)
      .Create(context,
              predictor.Like(TypeOf(sequence), item != nullptr ? item : predictor.Item(other)));
}

const AbstractValue* ApplyToSets(Context& context, Operator op, const AbstractValues& operands,
                                 bool in_place) {
  const auto is_set = [](const AbstractValue* value) {
    return TypeOf(value) == &PySet_Type || TypeOf(value) == &PyFrozenSet_Type;
  };
  const bool applies = op == Operator::kAnd || op == Operator::kOr || op == Operator::kXor ||
                       op == Operator::kSubtract;
  if (!applies || !std::ranges::all_of(operands, is_set)) return nullptr;
  if (in_place && TypeOf(operands[0]) == &PySet_Type) {
    CallOf(op, true, {Need::kChanged, Need::kKey}, operands).Perform(context);
    return operands[0];
  }
  core::TypePredictor& predictor = context.objects.predictor;
  return CallOf(op, false, Need::kKey, operands)
      .Create(context, predictor.Like(TypeOf(operands[0]), predictor.Item(operands[0])));
}

const AbstractValue* Compare(Context& context, Operator op, const AbstractValues& operands) {
  const bool equates = op == Operator::kEqual || op == Operator::kNotEqual;
  if (equates) {
    if (ir::Value* equal = AreEqual(context, operands[0], operands[1]))
      return context.values.Python(op == Operator::kEqual ? equal : context.builder.Not(equal));
  }
  RequireNeed(context, Need::kKey, operands[1], absl::StrCat("`", cpython::SymbolOf(op), "` with"));
  return CallOf(op, false, {equates ? Need::kEquated : Need::kCompared, Need::kAnything}, operands)
      .Load(context, context.values.Bool(false));
}

// Evaluates a union of types such as `int | float` at capture, for the sake of `isinstance`.
const AbstractValue* UnionOfTypes(Context& context, Operator op, const AbstractValues& operands) {
  const auto is_constant = [](const AbstractValue* value) {
    return value->form == Form::kConstant;
  };
  if (op != Operator::kOr || !std::ranges::all_of(operands, is_constant) ||
      std::ranges::none_of(operands, IsClass))
    return nullptr;
  const PyRef both = PyRef::Steal(PyNumber_Or(operands[0]->object, operands[1]->object));
  if (!both) core::BailOut({Reason::kPythonError, TakeErrorText()});
  return context.values.Constant(both.get());
}

const AbstractValue* ApplyToObjects(Context& context, Operator op, const AbstractValues& operands,
                                    bool in_place) {
  for (const AbstractValue* operand : operands) {
    if (TypeOf(operand) == &PyLong_Type && !operand->is_numeric())
      core::BailOut(Reason::kIntOverflow);
  }
  if (cpython::IsUnary(op)) return nullptr;
  if (cpython::IsComparison(op)) return Compare(context, op, operands);
  if (const AbstractValue* sequence = ApplyToSequences(context, op, operands, in_place))
    return sequence;
  if (const AbstractValue* set = ApplyToSets(context, op, operands, in_place)) return set;
  const auto is_dict = [](const AbstractValue* value) { return TypeOf(value) == &PyDict_Type; };
  if (op != Operator::kOr || !std::ranges::all_of(operands, is_dict))
    return UnionOfTypes(context, op, operands);
  if (in_place) {
    UpdateDict(context, operands[0], operands[1], /*may_overwrite=*/true);
    return operands[0];
  }
  core::TypePredictor& predictor = context.objects.predictor;
  return CallOf(op, false, Need::kContainer, operands)
      .Create(context, predictor.Like(&PyDict_Type, predictor.Item(operands[1]),
                                      predictor.Value(operands[1])));
}

bool IsAnyNumber(const AbstractValue* value) {
  return value->is_python_scalar() || TypeOf(value) == &PyLong_Type;
}

const AbstractValue* ApplyToRealNumbers(Context& context, Operator op,
                                        const AbstractValues& operands) {
  PlainCall call = CallOf(op, false, Need::kAtom, operands);
  call.is_fallback = true;
  if (cpython::IsComparison(op)) return context.values.Python(call.Test(context));
  AbstractValue result = *call.Create(context, context.objects.predictor.Like(nullptr));
  const core::Frame& frame = context.path.frame();
  result.feedback = frame.profile->FindSlot(frame.position, CodeProfile::SlotOfResult(1));
  return context.values.Make(std::move(result));
}

// In hot code, an operation whose operand or result needs more than 64 bits is done on real ints.
const AbstractValue* ApplyToAnyInts(Context& context, Operator op, const AbstractValues& operands) {
  try {
    if (std::ranges::all_of(operands, &AbstractValue::is_python_scalar))
      return ApplyToNumbers(context, op, operands);
    core::BailOut(Reason::kIntOverflow);
  } catch (const core::Bailout& bailout) {
    if (bailout.cause.reason != Reason::kIntOverflow || !context.deopt.IsGenericIf(kRuns)) throw;
  }
  return ApplyToRealNumbers(context, op, operands);
}

}  // namespace

const AbstractValue* ApplyToLargeInts(Context& context, Operator op) {
  const auto is_large = [](const ValueClass& any) {
    return any.guard.type == &PyLong_Type && any.guard.kind != Guard::Kind::kInt;
  };
  const auto is_likely_large = [&](const AbstractValue* value) {
    return value->is_unchecked() && value->feedback != nullptr &&
           !value->feedback->seen().empty() &&
           std::ranges::all_of(value->feedback->seen(), is_large);
  };
  AbstractValues& stack = context.path.frame().slots;
  const AbstractValues operands(stack.end() - (cpython::IsUnary(op) ? 1 : 2), stack.end());
  if (std::ranges::none_of(operands, is_likely_large) || !context.deopt.IsGenericIf(kRuns) ||
      !std::ranges::all_of(operands, [&](const AbstractValue* any) {
        return IsAnyNumber(any) || is_likely_large(any);
      }))
    return nullptr;
  stack.resize(stack.size() - operands.size());
  return ApplyToRealNumbers(context, op, operands);
}

const AbstractValue* ApplyOperator(Context& context, Operator op, const AbstractValues& given,
                                   bool in_place) {
  AbstractValues operands = given;
  for (const AbstractValue*& operand : operands) operand = core::Resolve(context, operand);
  // An enum's member is not converted beside a NumPy operand. NumPy promotes it as an `int64`, and
  // not as a Python int.
  if (!in_place || !HasUserClass(operands[0])) {
    const bool has_numpy = std::ranges::any_of(operands, IsNumpy);
    if (!has_numpy) operands[0] = AsBuiltIn(context, operands[0], cpython::MethodOf(op));
    if (!has_numpy && operands.size() == 2)
      operands[1] = AsBuiltIn(context, operands[1], cpython::ReflectedMethodOf(op));
  }
  const AbstractValue* result = ApplyToComplex(context, op, operands);
  if (result == nullptr && std::ranges::all_of(operands, IsAnyNumber))
    result = ApplyToAnyInts(context, op, operands);
  const bool formats = op == Operator::kRemainder && TypeOf(operands[0]) == &PyUnicode_Type;
  if (result == nullptr && !formats && std::ranges::any_of(operands, IsNumpy))
    result = numpy::ApplyOperator(context, op, operands, in_place);
  if (result != nullptr) {
    context.graph.NoteArithmetic();
    return result;
  }
  if (const AbstractValue* object = ApplyToObjects(context, op, operands, in_place)) return object;
  core::BailOutOn({Reason::kOperatorOnValue, cpython::SymbolOf(op)},
                  operands[0]->is_python_scalar() ? operands.back() : operands[0]);
}

const AbstractValue* Choose(Context& context, ir::Value* condition, const AbstractValue* first,
                            const AbstractValue* second) {
  if (first->is_scalar() && first->form == second->form && first->dtype() == second->dtype()) {
    ir::Builder& builder = context.builder;
    AbstractValue chosen = {first->form,
                            builder.Select(condition, first->ir_value, second->ir_value)};
    std::array boxes = {context.inputs.BoxOf(first), context.inputs.BoxOf(second)};
    if (boxes[0] != nullptr || boxes[1] != nullptr) {
      std::ranges::replace(boxes, nullptr, builder.Int(0));
      chosen.box = builder.Select(condition, boxes[0], boxes[1]);
    }
    return context.values.Make(std::move(chosen));
  }
  return context.path.Decide(condition) ? first : second;
}

}  // namespace stillframe::capture
