#include "frame_eval/capture/numpy/arguments.h"

#include <algorithm>

namespace stillframe::capture::numpy {

void Refuse(const Call& call) {
  core::Unsupported("`" + call.name + "` with these arguments",
                    "Leave out its rarer arguments, or make the call outside the loop.");
}

void RefuseIfGiven(const Call& call, std::initializer_list<const AbstractValue*> arguments) {
  if (!std::ranges::all_of(arguments, IsAbsent)) Refuse(call);
}

void Expect(Context& context, Value* condition) {
  if (!context.Speculate(condition, "the arguments are a rare case") &&
      !(context.hints.exports.has_value() && context.Decide(condition)))
    core::Unsupported("this rare case");
}

bool IsUsually(Context& context, Value* condition) {
  return context.Speculate(condition, "the arguments are a rare case") || context.Decide(condition);
}

void ExpectUsually(Context& context, Value* condition) {
  if (!IsUsually(context, condition)) core::Unsupported("this rare case");
}

void ExpectFewTerms(Context& context, const Values& extents) {
  ir::Builder& builder = context.builder;
  Value* are_few =
      builder.LessEqual(builder.Product(extents), builder.Int(runtime::kNumpyBufferSize));
  // A package has no other way to NumPy than a branch.
  if (!context.hints.exports.has_value()) return Expect(context, are_few);
  if (!context.Decide(are_few)) core::Unsupported("this long sum");
}

void RefuseIfBroadcast(const Nds& operands) {
  for (const Nd& operand : operands) {
    if (operand.rank() > 0 && ir::RepeatedAxes(operand.value()->type) != 0)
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
  if (context.CallsHostForExactBits()) core::Unsupported("this operation with NumPy's very bits");
}

void RequireOrderFrom(Context& context, const Value* result, Value* extent) {
  if (result->type.rank() > 1 && !result->type.IsCContiguous())
    context.Check(context.builder.Less(context.builder.Int(0), extent),
                  "an empty array has no memory order");
}

void RequireEqual(Context& context, Value* first, Value* second) {
  context.Check(context.builder.Equal(first, second), "shapes do not match");
}

Value* ProductOfExtents(Context& context, Value* first, Value* second) {
  ir::Builder& builder = context.builder;
  Value* product = builder.Multiply(first, second);
  context.Check(builder.And(builder.Not(builder.Apply(Op::kMultiplyWraps, {first, second})),
                            builder.LessEqual(product, builder.Int(ir::kExtentRange.high))),
                "a size is too large");
  return builder.Assume(product, ir::kExtentRange);
}

bool ParseFlag(Context& context, const AbstractValue* flag, bool if_absent) {
  return flag != nullptr ? context.StaticInt(flag, "a flag") != 0 : if_absent;
}

int ParseSmallInt(Context& context, const AbstractValue* number, int if_absent) {
  const int64_t value = number != nullptr ? context.StaticInt(number, "a count") : if_absent;
  if (value < -kMostUnrolledItems || value > kMostUnrolledItems)
    core::Unsupported("so large a count");
  return static_cast<int>(value);
}

std::string ParseText(Context& context, const AbstractValue* text, const char* if_absent) {
  if (text == nullptr) return if_absent;
  PyObject* constant = context.inputs.AsConstant(text);
  if (constant == nullptr || !PyUnicode_CheckExact(constant))
    core::UnsupportedOn("an option given as", text);
  return ToString(constant);
}

int ParseAxis(Context& context, const AbstractValue* axis, int rank) {
  if (axis->is_scalar() && !IsInteger(axis->dtype()))
    core::Unsupported("an axis that is no integer");
  const int64_t number = context.StaticInt(axis, "an axis");
  if (number < -rank || number >= rank) core::Fails("an axis is out of bounds");
  return static_cast<int>(number < 0 ? number + rank : number);
}

ir::Axes ParseAxes(Context& context, const AbstractValue* axes, int rank) {
  if (IsAbsent(axes)) return ir::COrder(rank);
  ir::Axes parsed;
  for (const AbstractValue* item : context.objects.Items(axes).value_or(AbstractValues{axes})) {
    const int axis = ParseAxis(context, item, rank);
    if (std::ranges::count(parsed, axis) != 0) core::Fails("an axis is repeated");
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
  if (letter.size() != 1 || letter.find_first_of("CFAK") != 0)
    core::Unsupported("this `order`", "Use 'C', 'F' or 'K'.");
  return letter[0];
}

Value* ParseInt(Context& context, const AbstractValue* number) {
  Value* value = AsIndex(context, number);
  if (value == nullptr) core::UnsupportedOn("a count given as", number);
  return value;
}

Values ParseExtents(Context& context, const AbstractValue* shape) {
  Values extents;
  for (const AbstractValue* item : context.objects.Items(shape).value_or(AbstractValues{shape})) {
    if (item->is_scalar() && !IsInteger(item->dtype())) core::Fails("a size is no integer");
    extents.push_back(ParseInt(context, item));
  }
  if (extents.size() > kMaxRank) core::Fails("an array has too many axes");
  return extents;
}

Values NewShape(Context& context, const AbstractValue* shape) {
  ir::Builder& builder = context.builder;
  Values extents = ParseExtents(context, shape);
  for (Value*& extent : extents) {
    context.Check(builder.And(builder.LessEqual(builder.Int(0), extent),
                              builder.LessEqual(extent, builder.Int(ir::kExtentRange.high))),
                  "a size is negative or too large");
    extent = builder.Assume(extent, ir::kExtentRange);
  }
  return extents;
}

std::optional<AbstractValues> ShortItems(Context& context, const AbstractValue* sequence) {
  sequence = context.Latest(sequence);
  if (TypeOf(sequence) != &PyTuple_Type && TypeOf(sequence) != &PyList_Type) return std::nullopt;
  // A longer one is likely to be data, whose length would make a variant each time.
  const bool is_data = sequence->form == Form::kInput &&
                       (Py_SIZE(sequence->object) > kLongestRecord || context.hints.generalizes);
  return is_data ? std::nullopt : context.objects.Items(sequence);
}

Nds ParseArrays(Context& context, const AbstractValue* sequence) {
  const std::optional<AbstractValues> items = ShortItems(context, sequence);
  if (!items.has_value() || items->empty()) core::UnsupportedOn("arrays given as", sequence);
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
  if (array.rank() == 0) core::Unsupported("an axis of a scalar");
  return {array, ParseAxis(array.context(), axis, array.rank())};
}

}  // namespace stillframe::capture::numpy
