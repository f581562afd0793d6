#include "frame_eval/capture/numpy/arguments.h"

#include <algorithm>

#include "runtime/tuning.h"

namespace stillframe::capture::numpy {

void Refuse(const Call& call) { core::BailOut({Reason::kRareNumpyArguments, call.name}); }

void RefuseIfGiven(const Call& call, std::initializer_list<const AbstractValue*> arguments) {
  if (!std::ranges::all_of(arguments, IsAbsent)) Refuse(call);
}

void Expect(Context& context, Value* condition) {
  if (!context.deopt.Speculate(condition, Reason::kGuessedUsualArguments) &&
      !(context.policy.is_final && context.path.Decide(condition)))
    core::BailOut(Reason::kRareCase);
}

bool IsUsually(Context& context, Value* condition) {
  return context.deopt.Speculate(condition, Reason::kGuessedUsualArguments) ||
         context.path.Decide(condition);
}

void ExpectUsually(Context& context, Value* condition) {
  if (!IsUsually(context, condition)) core::BailOut(Reason::kRareCase);
}

void ExpectFewTerms(Context& context, const Values& extents) {
  ir::Builder& builder = context.builder;
  Value* are_few =
      builder.LessEqual(builder.Product(extents), builder.Int(runtime::kNumpyBufferSize));
  // A package cannot be recompiled after a failed guess, so it needs a branch to reach NumPy.
  if (!context.policy.is_final) return Expect(context, are_few);
  if (!context.path.Decide(are_few)) core::BailOut(Reason::kLongSum);
}

void RefuseIfBroadcast(const Nds& operands) {
  for (const Nd& operand : operands) {
    if (operand.rank() > 0 && ir::BroadcastAxes(operand.value()->type) != 0)
      RefuseIfExact(operand.context());
  }
}

bool MayOverlapItself(const Value* array) {
  while (array->type.layout.packing != ir::Packing::kContiguous) {
    if (array->node == nullptr || array->node->op != Op::kView) return true;
    array = array->node->operands[0];
  }
  return false;
}

void ExpectStridesInOrder(const Nd& array, bool allows_ties) {
  ir::Builder& builder = array.builder();
  const ir::Axes& order = array.value()->type.layout.order;
  const auto size = [&](int axis) { return builder.Apply(Op::kAbsolute, {array.stride(axis)}); };
  const auto is_short = [&](int axis) {
    return builder.LessEqual(array.extent(axis), builder.Int(1));
  };
  Value* is_ordered = builder.Bool(true);
  for (size_t place = 1; place < order.size(); ++place) {
    const int outer = order[place - 1];
    const int inner = order[place];
    Value* is_larger = allows_ties && outer < inner ? builder.LessEqual(size(inner), size(outer))
                                                    : builder.Less(size(inner), size(outer));
    is_ordered = builder.And(is_ordered,
                             builder.Or(is_larger, builder.Or(is_short(outer), is_short(inner))));
  }
  Expect(array.context(), is_ordered);
}

void RefuseIfExact(Context& context) {
  if (context.policy.calls_host_for_exact_bits) core::BailOut(Reason::kNeedsNumpyForExactBits);
}

void RequireOrderFrom(Context& context, const Value* result, Value* extent) {
  if (result->type.rank() > 1 && !result->type.IsCContiguous())
    context.deopt.Check(context.builder.Less(context.builder.Int(0), extent),
                        Reason::kEmptyArrayHasNoMemoryOrder);
}

void RequireEqual(Context& context, Value* first, Value* second) {
  context.deopt.Check(context.builder.Equal(first, second), Reason::kShapesDoNotMatch);
}

Value* ProductOfExtents(Context& context, Value* first, Value* second) {
  ir::Builder& builder = context.builder;
  Value* product = builder.Multiply(first, second);
  context.deopt.Check(builder.And(builder.Not(builder.Apply(Op::kMultiplyWraps, {first, second})),
                                  builder.LessEqual(product, builder.Int(ir::kExtentRange.high))),
                      Reason::kSizeTooLarge);
  return builder.Assume(product, ir::kExtentRange);
}

bool ParseFlag(Context& context, const AbstractValue* flag, bool if_absent) {
  return flag != nullptr ? core::StaticInt(context, flag, "a flag") != 0 : if_absent;
}

int ParseSmallInt(Context& context, const AbstractValue* number, int if_absent) {
  const int64_t value = number != nullptr ? core::StaticInt(context, number, "a count") : if_absent;
  if (value < -tuning::kMostUnrolledItems || value > tuning::kMostUnrolledItems)
    core::BailOut(Reason::kCountTooLarge);
  return static_cast<int>(value);
}

std::string ParseText(Context& context, const AbstractValue* text, const char* if_absent) {
  if (text == nullptr) return if_absent;
  PyObject* constant = context.inputs.AsConstant(text);
  if (constant == nullptr || !PyUnicode_CheckExact(constant))
    core::BailOutOn(Reason::kOptionGivenAs, text);
  return ToString(constant);
}

int ParseAxis(Context& context, const AbstractValue* axis, int rank) {
  if (axis->is_scalar() && !IsInteger(axis->dtype())) core::BailOut(Reason::kNonIntegerAxis);
  const int64_t number = core::StaticInt(context, axis, "an axis");
  if (number < -rank || number >= rank) core::BailOut(Reason::kAxisOutOfBounds);
  return static_cast<int>(number < 0 ? number + rank : number);
}

ir::Axes ParseAxes(Context& context, const AbstractValue* axes, int rank) {
  if (IsAbsent(axes)) return ir::COrder(rank);
  ir::Axes parsed;
  for (const AbstractValue* item : context.objects.Items(axes).value_or(AbstractValues{axes})) {
    const int axis = ParseAxis(context, item, rank);
    if (std::ranges::count(parsed, axis) != 0) core::BailOut(Reason::kAxisRepeated);
    parsed.push_back(axis);
  }
  return parsed;
}

ir::AxisSet SetOf(const ir::Axes& axes) {
  ir::AxisSet set = 0;
  for (const int axis : axes) set |= ir::AxisBit(axis);
  return set;
}

char ParseOrder(Context& context, const AbstractValue* order, char if_absent) {
  if (IsAbsent(order)) return if_absent;
  const std::string letter = ParseText(context, order, "");
  if (letter.size() != 1 || letter.find_first_of("CFAK") != 0) core::BailOut(Reason::kUnusualOrder);
  return letter[0];
}

Value* ParseInt(Context& context, const AbstractValue* number) {
  Value* value = AsIndex(context, number);
  if (value == nullptr) core::BailOutOn(Reason::kCountGivenAs, number);
  return value;
}

Values ParseExtents(Context& context, const AbstractValue* shape) {
  Values extents;
  for (const AbstractValue* item : context.objects.Items(shape).value_or(AbstractValues{shape})) {
    if (item->is_scalar() && !IsInteger(item->dtype())) core::BailOut(Reason::kSizeNoInteger);
    extents.push_back(ParseInt(context, item));
  }
  if (extents.size() > kMaxRank) core::BailOut(Reason::kArrayHasTooManyAxes);
  return extents;
}

Values NewShape(Context& context, const AbstractValue* shape) {
  ir::Builder& builder = context.builder;
  Values extents = ParseExtents(context, shape);
  for (Value*& extent : extents) {
    context.deopt.Check(builder.And(builder.LessEqual(builder.Int(0), extent),
                                    builder.LessEqual(extent, builder.Int(ir::kExtentRange.high))),
                        Reason::kSizeNegativeOrTooLarge);
    extent = builder.Assume(extent, ir::kExtentRange);
  }
  return extents;
}

std::optional<AbstractValues> ShortItems(Context& context, const AbstractValue* sequence) {
  sequence = context.path.Latest(sequence);
  if (TypeOf(sequence) != &PyTuple_Type && TypeOf(sequence) != &PyList_Type) return std::nullopt;
  // A long input is likely to be data, and each new length would need another variant.
  const bool is_data =
      sequence->form == Form::kInput &&
      (Py_SIZE(sequence->object) > tuning::kLongestRecord || context.request.generalizes);
  return is_data ? std::nullopt : context.objects.Items(sequence);
}

Nds ParseArrays(Context& context, const AbstractValue* sequence) {
  const std::optional<AbstractValues> items = ShortItems(context, sequence);
  if (!items.has_value() || items->empty()) core::BailOutOn(Reason::kArraysGivenAs, sequence);
  Nds arrays;
  for (const AbstractValue* item : *items) arrays.push_back(Nd::Strong(context, item));
  return arrays;
}

const AbstractValue* TupleOf(Context& context, const Nds& arrays, Form form) {
  AbstractValues items;
  for (const Nd& array : arrays) items.push_back(array.abstract_value());
  return context.values.Compound(form, items);
}

DType CommonDType(const Nds& arrays) {
  return ResultType(TupleOf(arrays[0].context(), arrays)->items);
}

std::pair<Nd, int> AlongAxis(const Nd& array, const AbstractValue* axis) {
  if (IsAbsent(axis)) return {array.Flat(), 0};
  if (array.rank() == 0) core::BailOut(Reason::kAxisOfScalar);
  return {array, ParseAxis(array.context(), axis, array.rank())};
}

}  // namespace stillframe::capture::numpy
