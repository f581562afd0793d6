#include "frame_eval/capture/numpy/arguments.h"

#include <algorithm>

namespace stillframe::numpy {

void Refuse(const Call& call) {
  trace::Unsupported("`" + call.name + "` with these arguments",
                     "Leave out its rarer arguments, or make the call outside the loop.");
}

void RefuseIfGiven(const Call& call, std::initializer_list<const Term*> arguments) {
  if (!std::ranges::all_of(arguments, IsAbsent)) Refuse(call);
}

void Expect(Tracer& tracer, Value* condition) {
  if (!tracer.Speculate(condition, "the arguments are a rare case") &&
      !(tracer.lessons.exports.has_value() && tracer.Decide(condition)))
    trace::Unsupported("this rare case");
}

bool IsUsually(Tracer& tracer, Value* condition) {
  return tracer.Speculate(condition, "the arguments are a rare case") || tracer.Decide(condition);
}

void ExpectUsually(Tracer& tracer, Value* condition) {
  if (!IsUsually(tracer, condition)) trace::Unsupported("this rare case");
}

void ExpectFewTerms(Tracer& tracer, const Values& extents) {
  ir::Builder& builder = tracer.builder;
  Value* are_few =
      builder.LessEqual(builder.Product(extents), builder.Int(runtime::kNumpyBufferSize));
  // A package has no other way to NumPy than a branch.
  if (!tracer.lessons.exports.has_value()) return Expect(tracer, are_few);
  if (!tracer.Decide(are_few)) trace::Unsupported("this long sum");
}

void RefuseIfBroadcast(const Nds& operands) {
  for (const Nd& operand : operands) {
    if (operand.rank() > 0 && ir::RepeatedAxes(operand.value()->type) != 0)
      RefuseIfExact(operand.tracer());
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
  Expect(array.tracer(), is_ordered);
}

void RefuseIfExact(Tracer& tracer) {
  if (tracer.CallsHostForExactBits()) trace::Unsupported("this operation with NumPy's very bits");
}

void RequireOrderFrom(Tracer& tracer, const Value* result, Value* extent) {
  if (result->type.rank() > 1 && !result->type.IsCContiguous())
    tracer.Check(tracer.builder.Less(tracer.builder.Int(0), extent),
                 "an empty array has no memory order");
}

void RequireEqual(Tracer& tracer, Value* first, Value* second) {
  tracer.Check(tracer.builder.Equal(first, second), "shapes do not match");
}

Value* ProductOfExtents(Tracer& tracer, Value* first, Value* second) {
  ir::Builder& builder = tracer.builder;
  Value* product = builder.Multiply(first, second);
  tracer.Check(builder.And(builder.Not(builder.Apply(Op::kMultiplyWraps, {first, second})),
                           builder.LessEqual(product, builder.Int(ir::kExtentRange.high))),
               "a size is too large");
  return builder.Assume(product, ir::kExtentRange);
}

bool ParseFlag(Tracer& tracer, const Term* flag, bool if_absent) {
  return flag != nullptr ? tracer.StaticInt(flag, "a flag") != 0 : if_absent;
}

int ParseSmallInt(Tracer& tracer, const Term* number, int if_absent) {
  const int64_t value = number != nullptr ? tracer.StaticInt(number, "a count") : if_absent;
  if (value < -kMostUnrolledItems || value > kMostUnrolledItems)
    trace::Unsupported("so large a count");
  return static_cast<int>(value);
}

std::string ParseText(Tracer& tracer, const Term* text, const char* if_absent) {
  if (text == nullptr) return if_absent;
  PyObject* constant = tracer.inputs.AsConstant(text);
  if (constant == nullptr || !PyUnicode_CheckExact(constant))
    trace::UnsupportedOn("an option given as", text);
  return ToString(constant);
}

int ParseAxis(Tracer& tracer, const Term* axis, int rank) {
  if (axis->is_scalar() && !IsInteger(axis->dtype()))
    trace::Unsupported("an axis that is no integer");
  const int64_t number = tracer.StaticInt(axis, "an axis");
  if (number < -rank || number >= rank) trace::Fails("an axis is out of bounds");
  return static_cast<int>(number < 0 ? number + rank : number);
}

ir::Axes ParseAxes(Tracer& tracer, const Term* axes, int rank) {
  if (IsAbsent(axes)) return ir::COrder(rank);
  ir::Axes parsed;
  for (const Term* item : tracer.objects.Items(axes).value_or(Terms{axes})) {
    const int axis = ParseAxis(tracer, item, rank);
    if (std::ranges::count(parsed, axis) != 0) trace::Fails("an axis is repeated");
    parsed.push_back(axis);
  }
  return parsed;
}

ir::AxisSet SetOf(const ir::Axes& axes) {
  ir::AxisSet set = 0;
  for (const int axis : axes) set |= ir::AxisBit(axis);
  return set;
}

char ParseOrder(Tracer& tracer, const Term* order, char if_absent) {
  if (IsAbsent(order)) return if_absent;
  const std::string letter = ParseText(tracer, order, "");
  if (letter.size() != 1 || letter.find_first_of("CFAK") != 0)
    trace::Unsupported("this `order`", "Use 'C', 'F' or 'K'.");
  return letter[0];
}

Value* ParseInt(Tracer& tracer, const Term* number) {
  Value* value = AsIndex(tracer, number);
  if (value == nullptr) trace::UnsupportedOn("a count given as", number);
  return value;
}

Values ParseExtents(Tracer& tracer, const Term* shape) {
  Values extents;
  for (const Term* item : tracer.objects.Items(shape).value_or(Terms{shape})) {
    if (item->is_scalar() && !IsInteger(item->dtype())) trace::Fails("a size is no integer");
    extents.push_back(ParseInt(tracer, item));
  }
  if (extents.size() > kMaxRank) trace::Fails("an array has too many axes");
  return extents;
}

Values NewShape(Tracer& tracer, const Term* shape) {
  ir::Builder& builder = tracer.builder;
  Values extents = ParseExtents(tracer, shape);
  for (Value*& extent : extents) {
    tracer.Check(builder.And(builder.LessEqual(builder.Int(0), extent),
                             builder.LessEqual(extent, builder.Int(ir::kExtentRange.high))),
                 "a size is negative or too large");
    extent = builder.Assume(extent, ir::kExtentRange);
  }
  return extents;
}

std::optional<Terms> ShortItems(Tracer& tracer, const Term* sequence) {
  sequence = tracer.Latest(sequence);
  if (TypeOf(sequence) != &PyTuple_Type && TypeOf(sequence) != &PyList_Type) return std::nullopt;
  // A longer one is likely to be data, whose length would make a variant each time.
  const bool is_data = sequence->form == Form::kInput &&
                       (Py_SIZE(sequence->object) > kLongestRecord || tracer.lessons.generalizes);
  return is_data ? std::nullopt : tracer.objects.Items(sequence);
}

Nds ParseArrays(Tracer& tracer, const Term* sequence) {
  const std::optional<Terms> items = ShortItems(tracer, sequence);
  if (!items.has_value() || items->empty()) trace::UnsupportedOn("arrays given as", sequence);
  Nds arrays;
  for (const Term* item : *items) arrays.push_back(Nd::Strong(tracer, item));
  return arrays;
}

const Term* TupleOf(Tracer& tracer, const Nds& arrays, Form form) {
  Terms items;
  for (const Nd& array : arrays) items.push_back(array.term());
  return tracer.terms.Compound(form, items);
}

DType CommonDType(const Nds& arrays) {
  return ResultType(TupleOf(arrays[0].tracer(), arrays)->items);
}

std::pair<Nd, int> AlongAxis(const Nd& array, const Term* axis) {
  if (IsAbsent(axis)) return {array.Flat(), 0};
  if (array.rank() == 0) trace::Unsupported("an axis of a scalar");
  return {array, ParseAxis(array.tracer(), axis, array.rank())};
}

}  // namespace stillframe::numpy
