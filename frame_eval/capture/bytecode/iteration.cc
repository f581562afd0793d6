// Captures iteration over ranges, arrays and Python's containers, and over `enumerate`, `zip` and
// `reversed` of them. Most iterators stay virtual, so a loop only carries an index.
//
// A virtual iterator is held in one place only, so advancing it just replaces its abstract value.
// `core::MaterializeIfIterator` keeps that true, by making an iterator real before it is copied.
#include <algorithm>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/core/unrolling.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/objects/operations/packed_sequences.h"
#include "frame_eval/objects/operations/plain.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

using ir::Op;
using ir::Value;

bool IsPackedOrText(const AbstractValue* value) {
  return TypeOf(value) == &PyUnicode_Type || objects::IsPackedSequence(TypeOf(value));
}

// The `Next...` functions return the next item and update the iterator's parts. On the path where
// the iterator has ended, they return null.

const AbstractValue* NextOfRange(Context& context, AbstractValues& parts) {
  ir::Builder& builder = context.builder;
  Value* next = parts[0]->ir_value;
  Value* stop = parts[1]->ir_value;
  Value* step = parts[2]->ir_value;
  const ir::Interval& first = parts[3]->ir_value->range;
  Value* upward = builder.Less(builder.Int(0), step);
  if (!context.path.Decide(
          builder.Select(upward, builder.Less(next, stop), builder.Less(stop, next))))
    return nullptr;
  // These bounds are what removes most overflow checks and tests for a negative index.
  if (upward->Is(1)) next = builder.Assume(next, {first.low, stop->range.high - 1});
  if (upward->Is(0)) next = builder.Assume(next, {stop->range.low + 1, first.high});
  parts[0] = context.values.Python(builder.Add(next, step));
  return context.values.Python(next);
}

// `np.ndindex` is captured as a sequence iterator over a `prelude.Positions`, because compiled code
// can resume such an iterator at any index.
const AbstractValue* NextPosition(Context& context, AbstractValues& parts) {
  ir::Builder& builder = context.builder;
  AbstractValues position =
      ItemsOf(context, LoadAttribute(context, parts[1], Name<"shape">()), "`np.ndindex` of");
  ir::Values shape;
  for (const AbstractValue* extent : position) shape.push_back(extent->ir_value);
  Value* rest = parts[0]->ir_value;
  if (!context.path.Decide(builder.Less(rest, builder.Product(shape)))) return nullptr;
  parts[0] = context.values.Python(builder.Add(rest, builder.Int(1)));
  for (size_t axis = shape.size(); axis-- > 0;) {
    Value* extent = builder.Assume(shape[axis], {1, ir::kExtentRange.high});
    rest = builder.Assume(rest, {0, INT64_MAX});
    position[axis] =
        context.values.Python(axis == 0 ? rest : builder.Apply(Op::kRemainder, {rest, extent}));
    rest = builder.Apply(Op::kFloorDivide, {rest, extent});
  }
  return context.values.Tuple(position);
}

const AbstractValue* NdIndex(Context& context, const Call& call) {
  if (!call.keywords.empty()) core::BailOut(Reason::kNdindexTakesNoKeywords);
  const bool has_tuple = call.positional.size() == 1 && IsTuple(call.positional[0]);
  AbstractValues items = {context.values.Constant(FindInModule("numpy", "ndindex").get())};
  for (Value* extent : numpy::NewShape(
           context, has_tuple ? call.positional[0] : context.values.Tuple(call.positional)))
    items.push_back(context.values.Python(extent));
  return context.values.Compound(Form::kGenerator, items);
}

const AbstractValue* NextOfSequence(Context& context, AbstractValues& parts, int step,
                                    bool is_fixed) {
  if (core::IsPositions(parts[1])) return NextPosition(context, parts);
  ir::Builder& builder = context.builder;
  Value* index = parts[0]->ir_value;
  const AbstractValue* sequence = parts[1];
  Value* length = is_fixed && sequence->form == Form::kInput
                      ? builder.Int(Py_SIZE(sequence->object))
                      : Length(context, sequence);
  Value* remains = builder.Less(index, length);
  if (step < 0)
    remains =
        builder.And(builder.LessEqual(builder.Int(0), index),
                    IsList(sequence) || IsPackedOrText(sequence) ? remains : builder.Bool(true));
  if (!context.path.Decide(remains)) return nullptr;
  parts[0] = context.values.Python(builder.Add(index, builder.Int(step)));
  if (sequence->is_array()) return numpy::Row(context, sequence, index);
  if (IsPackedOrText(sequence)) return GetItem(context, sequence, context.values.Python(index));
  if (is_fixed || !sequence->is_real())
    return GetFromSequence(context, sequence, context.values.Python(index));
  return context.objects.Element(sequence, index, context.objects.predictor.Item(sequence));
}

const AbstractValue* NextOfReal(Context& context, const AbstractValue* iterator) {
  if (!objects::IsPlainIterator(TypeOf(iterator))) {
    core::BailOutOn(Reason::kLoopOver, iterator);
  }
  const AbstractValue* item =
      context.objects.Change({Operation::Kind::kNext}, {iterator},
                             AnyLike(context, context.objects.predictor.Item(iterator)));
  if (context.path.Decide(context.builder.Cast(item->ir_value, DType::kBool))) return item;
  context.heap.ForgetLastChange();
  return nullptr;
}

const AbstractValue* NextOfEnumerate(Context& context, AbstractValues& parts) {
  const AbstractValue* count = parts[0];
  parts[0] = ApplyToNumbers(context, Operator::kAdd, {count, context.values.Int(1)});
  const AbstractValue* item = Next(context, parts[1]);
  return item != nullptr ? context.values.Tuple({count, item}) : nullptr;
}

const AbstractValue* NextOfZip(Context& context, AbstractValues& parts, bool is_strict) {
  AbstractValues items;
  for (const AbstractValue*& part : parts) {
    const AbstractValue* item = Next(context, part);
    if (item == nullptr && !is_strict) return nullptr;
    if (!items.empty() && (item == nullptr) != (items[0] == nullptr))
      core::BailOut(Reason::kArgumentsOfZipDifferInLength);
    items.push_back(item);
  }
  return items[0] != nullptr ? context.values.Tuple(items) : nullptr;
}

const AbstractValue* OverSequence(Context& context, Form form, const AbstractValue* sequence) {
  // In a generator that feeds a loop, unrolling would make a version of that loop for each item.
  const bool feeds_loop =
      context.path.frame().use == ResultUse::kNextItem && !context.policy.needs_virtual_objects;
  const bool is_large = feeds_loop || context.graph.size() > tuning::kLargeRegion;
  if (feeds_loop ? sequence->form == Form::kTuple || sequence->form == Form::kList
                 : is_large && sequence->literal != nullptr &&
                       std::ranges::all_of(sequence->items, &AbstractValue::is_scalar))
    sequence = context.objects.Materialize(sequence);
  const bool is_fixed =
      !feeds_loop &&
      (sequence->length >= 0 || context.inputs.Unrolls(sequence, /*only_if_unlike=*/is_large));
  Value* first = context.builder.Int(0);
  if (sequence->is_numeric() || form == Form::kReversed) {
    Value* length = is_fixed && sequence->form == Form::kInput
                        ? context.builder.Int(Py_SIZE(sequence->object))
                        : Length(context, sequence);
    if (form == Form::kReversed) first = context.builder.Subtract(length, context.builder.Int(1));
  }
  return context.values.Make(
      {.form = form, .items = {context.values.Python(first), sequence}, .is_fixed = is_fixed});
}

const AbstractValue* OverContainer(Context& context, const AbstractValue* container,
                                   const char* maker = "iter") {
  if (TypeOf(container) == nullptr || !objects::IsPlainContainer(TypeOf(container)))
    core::BailOutOn(Reason::kLoopOver, container);
  context.deopt_points.PrepareForTransaction();
  // The iterator's exact type does not matter. Any type that passes `IsPlainIterator` will do.
  const AbstractValue* prediction =
      context.objects.predictor.Like(&PySetIter_Type, context.objects.predictor.Item(container));
  return PlainCall::Of("builtins", maker, IsDict(container) ? Need::kStorage : Need::kContainer,
                       {container})
      .Create(context, prediction);
}

const AbstractValue* OverPositions(Context& context, const AbstractValue* shape) {
  const AbstractValue* positions = context.values.Compound(
      Form::kInstance,
      {FromPrelude(context, "Positions"), context.values.Constant(Name<"shape">()), shape});
  return context.values.Compound(Form::kSequenceIterator, {context.values.Int(0), positions});
}

// Makes a virtual iterator for `np.ndindex`, `np.ndenumerate` or a `.flat` that nothing else can
// advance. Returns null for any other iterable.
const AbstractValue* OverNumpyIterable(Context& context, const AbstractValue* iterable) {
  const auto over_elements = [&](const AbstractValue* flat) {
    return OverSequence(context, Form::kSequenceIterator, numpy::FlatView(context, flat));
  };
  const auto is = [&](const char* name) {
    return iterable->form == Form::kGenerator &&
           iterable->items[0]->Is(FindInModule("numpy", name).get());
  };
  const auto holds_it = [&](const AbstractValue** root) {
    return *root == iterable || std::ranges::count((*root)->items, iterable) != 0;
  };
  if (iterable->form == Form::kFlat)
    return std::ranges::none_of(context.path.state().frame_state.Roots(), holds_it)
               ? over_elements(iterable)
               : nullptr;
  if (is("ndindex"))
    return OverPositions(
        context, context.values.Tuple({iterable->items.begin() + 1, iterable->items.end()}));
  if (!is("ndenumerate")) return nullptr;
  const AbstractValue* array = iterable->items[1];
  return context.values.Compound(
      Form::kZip, {OverPositions(context, numpy::GetAttribute(context, array, "shape")),
                   over_elements(numpy::GetAttribute(context, array, "flat"))});
}

const AbstractValue* NdEnumerate(Context& context, const Call& call) {
  const auto [array] = call.Bind(1, {"arr"});
  if (!array->is_array() || !array->ir_value->type.IsCContiguous())
    core::BailOut(Reason::kNdenumerateOfStridedArray);
  return context.values.Compound(
      Form::kGenerator,
      {context.values.Constant(FindInModule("numpy", "ndenumerate").get()), array});
}

const AbstractValue* Enumerate(Context& context, const Call& call) {
  const auto [iterable, start] = call.Bind(1, {"iterable", "start"});
  Value* first = start != nullptr ? numpy::AsIndex(context, start) : context.builder.Int(0);
  if (first == nullptr) core::BailOutOn(Reason::kStartOfEnumerate, start);
  return Enumerated(context, GetIterator(context, iterable), context.values.Python(first));
}

const AbstractValue* Zip(Context& context, const Call& call) {
  if (call.positional.empty()) core::BailOut(Reason::kZipWithArguments);
  const auto [strict] = Call{call.name, {}, call.keywords}.Bind(0, {"strict"});
  const bool is_strict = strict != nullptr && context.path.Decide(Truth(context, strict));
  AbstractValues iterators;
  for (const AbstractValue* iterable : call.positional)
    iterators.push_back(GetIterator(context, iterable));
  return Zipped(context, iterators, is_strict);
}

const AbstractValue* Reversed(Context& context, const Call& call) {
  const auto [sequence] = call.Bind(1, {"/sequence"});
  const auto apply = [&](Operator op, const AbstractValue* left, const AbstractValue* right) {
    return ApplyToNumbers(context, op, {left, right});
  };
  if (sequence->is_numeric() || IsSequence(context, sequence))
    return OverSequence(context, Form::kReversed, sequence);
  const PyTypeObject* type = TypeOf(sequence);
  if (IsDict(sequence) || type == &PyDictKeys_Type || type == &PyDictValues_Type ||
      type == &PyDictItems_Type)
    return OverContainer(context, sequence, "reversed");
  if (sequence->form != Form::kRange) core::BailOutOn(Reason::kReversedOf, sequence);
  const AbstractValue* last =
      apply(Operator::kSubtract, context.values.Python(RangeLength(context, sequence)),
            context.values.Int(1));
  const AbstractValue* start = sequence->items[0];
  const AbstractValue* step = sequence->items[2];
  return GetIterator(
      context,
      context.values.Compound(Form::kRange,
                              {apply(Operator::kAdd, start, apply(Operator::kMultiply, last, step)),
                               apply(Operator::kSubtract, start, step),
                               apply(Operator::kSubtract, context.values.Int(0), step)}));
}

}  // namespace

const AbstractValue* ZipRows(Context& context, const AbstractValue* rows) {
  core::TypePredictor& predictor = context.objects.predictor;
  const AbstractValue* row = predictor.Item(rows);
  const std::optional<ValueClass> likely = core::TypePredictor::ClassOf(row);
  if (likely.has_value() && likely->guard.type != &PyTuple_Type &&
      likely->guard.type != &PyList_Type)
    core::BailOut(Reason::kZipOfManyRows);
  context.deopt_points.PrepareForTransaction();
  const AbstractValue* column =
      predictor.Like(&PyTuple_Type, row != nullptr ? predictor.Item(row) : nullptr);
  return PlainCall{PyRef::Borrow(objects::ZipRowsFunction()), Need::kRows, {"zip", {rows}}}.Create(
      context, predictor.Like(&PySetIter_Type, column));
}

void AddIterators(FunctionTable& table) {
  table.Add("builtins", "enumerate", Enumerate);
  table.Add("builtins", "zip", Zip);
  table.Add("builtins", "reversed", Reversed);
  table.AddNumpy("ndenumerate", NdEnumerate, FunctionTable::Effect::kNoCall);
  table.AddNumpy("ndindex", NdIndex, FunctionTable::Effect::kNoCall);
  table.Add("builtins", "iter", [](Context& context, const Call& call) {
    const auto [iterable] = call.Bind(1, {"/iterable"});
    // A deque's iterator notices a change even at its end, so the deque must be real, not unboxed.
    if (TypeOf(iterable) != objects::DequeType()) return GetIterator(context, iterable);
    return PlainCall::Of(objects::DequeType(), "__iter__", Need::kContainer, {iterable})
        .Create(context, context.objects.predictor.Like(&PySetIter_Type,
                                                        context.objects.predictor.Item(iterable)));
  });
}

const AbstractValue* GeneratorMethodOf(Context& context, const AbstractValue* value) {
  if (!HasUserClass(value) || IsClass(value)) return nullptr;
  const AbstractValue* method = LookUpInClass(context, value, Name<"__iter__">());
  if (!method->IsObjectOf(&PyFunction_Type)) return nullptr;
  const PyObject* code = context.inputs.Read(Source::Kind::kCode, method)->object;
  return code != nullptr && MakesGenerator(reinterpret_cast<const PyCodeObject*>(code)) ? method
                                                                                        : nullptr;
}

const AbstractValue* GetIterator(Context& context, const AbstractValue* iterable) {
  if (const AbstractValue* method = GeneratorMethodOf(context, iterable))
    return Invoke(context, method, {.positional = {iterable}});
  iterable = AsContainer(context, iterable, Name<"__iter__">());
  if (const AbstractValue* iterator = OverNumpyIterable(context, iterable)) return iterator;
  if (iterable->is_iterator() || objects::IsPlainIterator(TypeOf(iterable))) return iterable;
  if (const AbstractValue* members = Members(context, iterable)) iterable = members;
  if (const AbstractValue* keys = KnownView(context, iterable, "keys")) iterable = keys;
  if (iterable->is_numeric() || IsSequence(context, iterable) || IsPackedOrText(iterable))
    return OverSequence(context, Form::kSequenceIterator, iterable);
  if (iterable->form != Form::kRange) return OverContainer(context, iterable);
  const AbstractValues& range = iterable->items;
  // The counter goes one step past the last item, and that must not overflow.
  Value* step = range[2]->ir_value;
  if (!step->Is(1) && !step->Is(-1)) {
    context.deopt.Check(
        context.builder.Not(context.builder.Apply(Op::kAddWraps, {range[1]->ir_value, step})),
        Reason::kRangeNeedsMoreThan64Bits);
  }
  AbstractValue iterator = {.form = Form::kRangeIterator,
                            .items = {range[0], range[1], range[2], range[0]}};
  iterator.is_fixed = core::FixIfUnrolled(context, iterator);
  return context.values.Make(std::move(iterator));
}

const AbstractValue* Next(Context& context, const AbstractValue*& iterator) {
  if (!iterator->is_iterator()) return NextOfReal(context, iterator);
  AbstractValue advanced = *iterator;
  const AbstractValue* item = nullptr;
  if (advanced.form == Form::kRangeIterator) {
    item = NextOfRange(context, advanced.items);
  } else if (advanced.form == Form::kEnumerate) {
    item = NextOfEnumerate(context, advanced.items);
  } else if (advanced.form == Form::kZip) {
    item = NextOfZip(context, advanced.items, advanced.object != nullptr);
  } else {
    item = NextOfSequence(context, advanced.items, advanced.form == Form::kReversed ? -1 : 1,
                          advanced.is_fixed);
  }
  iterator = context.values.Make(std::move(advanced));
  return item;
}

bool IteratesOverKnownItems(const AbstractValue* iterator) {
  if (iterator->form == Form::kRangeIterator) return iterator->is_fixed;
  if (iterator->form == Form::kSequenceIterator || iterator->form == Form::kReversed)
    return iterator->is_fixed || iterator->items[1]->form == Form::kTuple ||
           iterator->items[1]->form == Form::kList;
  return iterator->is_iterator() && iterator->suspended == nullptr &&
         std::ranges::any_of(iterator->items, IteratesOverKnownItems);
}

const AbstractValue* FoldRest(
    Context& context, const AbstractValue* vector, const AbstractValue* first,
    absl::FunctionRef<const AbstractValue*(const AbstractValue*, const AbstractValue*)> combine) {
  ir::Builder& builder = context.builder;
  ir::Graph& graph = builder.graph();
  ir::Node* block = builder.Append(Op::kBlock, {});
  builder.SetRegion(graph.NewRegion(block));
  ir::Node* loop = builder.Append(Op::kLoop, {builder.Int(1), first->ir_value});
  builder.SetRegion(graph.NewRegion(loop));
  Value* index = graph.AddParameter(builder.region(), ir::Type::Scalar(DType::kInt64));
  Value* so_far = graph.AddParameter(builder.region(), first->ir_value->type);
  ir::Node* test = builder.Append(Op::kIf, {builder.Less(index, vector->shape()[0])});

  builder.SetRegion(graph.NewRegion(test));
  Value* next = combine(context.values.Numpy(so_far), numpy::Row(context, vector, index))->ir_value;
  builder.Append(Op::kContinue, {builder.Add(index, builder.Int(1)), next})->target = loop;
  builder.SetRegion(graph.NewRegion(test));
  builder.Append(Op::kBreak, {so_far})->target = block;
  builder.SetRegion(block->parent);
  return context.values.Numpy(graph.AddResult(block, so_far->type));
}

Value* RangeLength(Context& context, const AbstractValue* range) {
  ir::Builder& builder = context.builder;
  Value* start = range->items[0]->ir_value;
  Value* stop = range->items[1]->ir_value;
  Value* step = range->items[2]->ir_value;
  Value* upward = builder.Less(builder.Int(0), step);
  const ir::Values ends = {builder.Select(upward, stop, start),
                           builder.Select(upward, start, stop)};
  Value* stride = builder.Apply(Op::kAbsolute, {step});
  context.deopt.Check(builder.And(builder.Not(builder.Apply(Op::kSubtractWraps, ends)),
                                  builder.Less(builder.Int(0), stride)),
                      Reason::kRangeNeedsMoreThan64Bits);
  Value* span = builder.Maximum(builder.Apply(Op::kSubtract, ends), builder.Int(0));
  return builder.Add(
      builder.Apply(Op::kFloorDivide, {builder.Subtract(span, builder.Int(1)), stride}),
      builder.Int(1));
}

}  // namespace stillframe::capture
