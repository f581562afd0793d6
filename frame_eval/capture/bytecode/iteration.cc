// `for` over ranges, arrays and Python's containers, and over `enumerate`, `zip` and `reversed` of
// them.
//
// A virtual iterator is in one place alone, so advancing it can replace its term. `Tracer::Share`
// sees to that: it makes one real that is to go anywhere else.
#include <algorithm>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

using ir::Op;
using ir::Value;

constexpr const char* kRangeTooLong = "a range needs more than 64 bits";

// Each of these returns the next item and updates the iterator's parts, or returns null.

const Term* NextOfRange(Tracer& tracer, Terms& parts) {
  ir::Builder& builder = tracer.builder;
  Value* next = parts[0]->value;
  Value* stop = parts[1]->value;
  Value* step = parts[2]->value;
  const ir::Interval& first = parts[3]->value->range;
  Value* upward = builder.Less(builder.Int(0), step);
  if (!tracer.Decide(builder.Select(upward, builder.Less(next, stop), builder.Less(stop, next))))
    return nullptr;
  // These bounds are what removes most overflow checks and tests for a negative index.
  if (upward->Is(1)) next = builder.Assume(next, {first.low, stop->range.high - 1});
  if (upward->Is(0)) next = builder.Assume(next, {stop->range.low + 1, first.high});
  parts[0] = tracer.terms.Python(builder.Add(next, step));
  return tracer.terms.Python(next);
}

// `np.ndindex` goes over an `prelude.Positions`, which compiled code can pick up again anywhere.
const Term* NextPosition(Tracer& tracer, Terms& parts) {
  ir::Builder& builder = tracer.builder;
  Terms position =
      ItemsOf(tracer, LoadAttribute(tracer, parts[1], Name<"shape">()), "`np.ndindex` of");
  ir::Values shape;
  for (const Term* extent : position) shape.push_back(extent->value);
  Value* rest = parts[0]->value;
  if (!tracer.Decide(builder.Less(rest, builder.Product(shape)))) return nullptr;
  parts[0] = tracer.terms.Python(builder.Add(rest, builder.Int(1)));
  for (size_t axis = shape.size(); axis-- > 0;) {
    Value* extent = builder.Assume(shape[axis], {1, ir::kExtentRange.high});
    rest = builder.Assume(rest, {0, INT64_MAX});
    position[axis] =
        tracer.terms.Python(axis == 0 ? rest : builder.Apply(Op::kRemainder, {rest, extent}));
    rest = builder.Apply(Op::kFloorDivide, {rest, extent});
  }
  return tracer.terms.Tuple(position);
}

const Term* NdIndex(Tracer& tracer, const Call& call) {
  if (!call.keywords.empty()) trace::Fails("`np.ndindex` takes no keywords");
  const bool has_tuple = call.positional.size() == 1 && IsTuple(call.positional[0]);
  Terms items = {tracer.terms.Constant(FindInModule("numpy", "ndindex").get())};
  for (Value* extent : numpy::NewShape(
           tracer, has_tuple ? call.positional[0] : tracer.terms.Tuple(call.positional)))
    items.push_back(tracer.terms.Python(extent));
  return tracer.terms.Compound(Form::kGenerator, items);
}

const Term* NextOfSequence(Tracer& tracer, Terms& parts, int step, bool is_fixed) {
  if (trace::IsPositions(parts[1])) return NextPosition(tracer, parts);
  ir::Builder& builder = tracer.builder;
  Value* index = parts[0]->value;
  const Term* sequence = parts[1];
  Value* length = is_fixed && sequence->form == Form::kInput
                      ? builder.Int(Py_SIZE(sequence->object))
                      : Length(tracer, sequence);
  Value* remains = builder.Less(index, length);
  if (step < 0)
    remains = builder.And(builder.LessEqual(builder.Int(0), index),
                          IsList(sequence) ? remains : builder.Bool(true));
  if (!tracer.Decide(remains)) return nullptr;
  parts[0] = tracer.terms.Python(builder.Add(index, builder.Int(step)));
  if (sequence->is_array()) return numpy::Row(tracer, sequence, index);
  if (is_fixed || !sequence->is_real())
    return GetFromSequence(tracer, sequence, tracer.terms.Python(index));
  return tracer.objects.Element(sequence, index, tracer.objects.models.Item(sequence));
}

const Term* NextOfReal(Tracer& tracer, const Term* iterator) {
  if (!objects::IsPlainIterator(TypeOf(iterator))) {
    trace::UnsupportedOn("a loop over", iterator);
  }
  const Term* item = tracer.objects.Change({Operation::Kind::kNext}, {iterator},
                                           AnyLike(tracer, tracer.objects.models.Item(iterator)));
  if (tracer.Decide(tracer.builder.Cast(item->value, DType::kBool))) return item;
  tracer.ForgetChange();
  return nullptr;
}

const Term* NextOfEnumerate(Tracer& tracer, Terms& parts) {
  const Term* count = parts[0];
  parts[0] = ApplyToNumbers(tracer, Operator::kAdd, {count, tracer.terms.Int(1)});
  const Term* item = Next(tracer, parts[1]);
  return item != nullptr ? tracer.terms.Tuple({count, item}) : nullptr;
}

const Term* NextOfZip(Tracer& tracer, Terms& parts, bool is_strict) {
  Terms items;
  for (const Term*& part : parts) {
    const Term* item = Next(tracer, part);
    if (item == nullptr && !is_strict) return nullptr;
    if (!items.empty() && (item == nullptr) != (items[0] == nullptr))
      trace::Fails("the arguments of `zip` differ in length");
    items.push_back(item);
  }
  return items[0] != nullptr ? tracer.terms.Tuple(items) : nullptr;
}

const Term* OverSequence(Tracer& tracer, Form form, const Term* sequence) {
  // Each place in its items would be a version of the loop that the generator feeds.
  const bool feeds_loop =
      tracer.frame().use == ResultUse::kNextItem && !tracer.NeedsVirtualObjects();
  const bool is_large = feeds_loop || tracer.size() > trace::kLargeRegion;
  if (feeds_loop ? sequence->form == Form::kTuple || sequence->form == Form::kList
                 : is_large && sequence->literal != nullptr &&
                       std::ranges::all_of(sequence->items, &Term::is_scalar))
    sequence = tracer.objects.Realize(sequence);
  const bool is_fixed = !feeds_loop && (sequence->length >= 0 ||
                                        tracer.inputs.Unrolls(sequence, /*is_resumed=*/is_large));
  Value* first = tracer.builder.Int(0);
  if (sequence->is_numeric() || form == Form::kReversed) {
    Value* length = is_fixed && sequence->form == Form::kInput
                        ? tracer.builder.Int(Py_SIZE(sequence->object))
                        : Length(tracer, sequence);
    if (form == Form::kReversed) first = tracer.builder.Subtract(length, tracer.builder.Int(1));
  }
  return tracer.terms.Make(
      {.form = form, .items = {tracer.terms.Python(first), sequence}, .is_fixed = is_fixed});
}

const Term* OverContainer(Tracer& tracer, const Term* container, const char* maker = "iter") {
  if (TypeOf(container) == nullptr || !objects::IsPlainContainer(TypeOf(container)))
    trace::UnsupportedOn("a loop over", container);
  tracer.PrepareForTransaction();
  // All that matters about the type is that it is plain.
  const Term* model =
      tracer.objects.models.Like(&PySetIter_Type, tracer.objects.models.Item(container));
  return PlainCall::Of("builtins", maker, "i", {container}).Create(tracer, model);
}

const Term* OverPositions(Tracer& tracer, const Term* shape) {
  const Term* positions = tracer.terms.Compound(
      Form::kInstance,
      {FromPrelude(tracer, "Positions"), tracer.terms.Constant(Name<"shape">()), shape});
  return tracer.terms.Compound(Form::kSequenceIterator, {tracer.terms.Int(0), positions});
}

// For `np.ndindex`, `np.ndenumerate` and `.flat`, if nothing else can advance them; otherwise null.
const Term* OverNumpys(Tracer& tracer, const Term* iterable) {
  const auto over_elements = [&](const Term* flat) {
    return OverSequence(tracer, Form::kSequenceIterator, numpy::FlatView(tracer, flat));
  };
  const auto is = [&](const char* name) {
    return iterable->form == Form::kGenerator &&
           iterable->items[0]->Is(FindInModule("numpy", name).get());
  };
  const auto holds_it = [&](const Term** root) {
    return *root == iterable || std::ranges::count((*root)->items, iterable) != 0;
  };
  if (iterable->form == Form::kFlat)
    return std::ranges::none_of(tracer.state().machine.Roots(), holds_it) ? over_elements(iterable)
                                                                          : nullptr;
  if (is("ndindex"))
    return OverPositions(tracer,
                         tracer.terms.Tuple({iterable->items.begin() + 1, iterable->items.end()}));
  if (!is("ndenumerate")) return nullptr;
  const Term* array = iterable->items[1];
  return tracer.terms.Compound(Form::kZip,
                               {OverPositions(tracer, numpy::GetAttribute(tracer, array, "shape")),
                                over_elements(numpy::GetAttribute(tracer, array, "flat"))});
}

const Term* NdEnumerate(Tracer& tracer, const Call& call) {
  const auto [array] = call.Bind(1, {"arr"});
  if (!array->is_array() || !array->value->type.IsCContiguous())
    trace::Unsupported("`np.ndenumerate` of anything but a C-contiguous array",
                       "Use `np.ndindex`.");
  return tracer.terms.Compound(
      Form::kGenerator, {tracer.terms.Constant(FindInModule("numpy", "ndenumerate").get()), array});
}

const Term* Enumerate(Tracer& tracer, const Call& call) {
  const auto [iterable, start] = call.Bind(1, {"iterable", "start"});
  Value* first = start != nullptr ? numpy::AsIndex(tracer, start) : tracer.builder.Int(0);
  if (first == nullptr) trace::UnsupportedOn("`enumerate` that starts from", start);
  return Enumerated(tracer, GetIterator(tracer, iterable), tracer.terms.Python(first));
}

const Term* Zip(Tracer& tracer, const Call& call) {
  if (call.positional.empty()) trace::Unsupported("`zip` with these arguments");
  const auto [strict] = Call{call.name, {}, call.keywords}.Bind(0, {"strict"});
  const bool is_strict = strict != nullptr && tracer.Decide(Truth(tracer, strict));
  Terms iterators;
  for (const Term* iterable : call.positional) iterators.push_back(GetIterator(tracer, iterable));
  return Zipped(tracer, iterators, is_strict);
}

const Term* Reversed(Tracer& tracer, const Call& call) {
  const auto [sequence] = call.Bind(1, {"/sequence"});
  const auto apply = [&](Operator op, const Term* left, const Term* right) {
    return ApplyToNumbers(tracer, op, {left, right});
  };
  if (sequence->is_numeric() || IsSequence(tracer, sequence))
    return OverSequence(tracer, Form::kReversed, sequence);
  const PyTypeObject* type = TypeOf(sequence);
  if (IsDict(sequence) || type == &PyDictKeys_Type || type == &PyDictValues_Type ||
      type == &PyDictItems_Type)
    return OverContainer(tracer, sequence, "reversed");
  if (sequence->form != Form::kRange) trace::UnsupportedOn("`reversed` of", sequence);
  const Term* last = apply(Operator::kSubtract, tracer.terms.Python(RangeLength(tracer, sequence)),
                           tracer.terms.Int(1));
  const Term* start = sequence->items[0];
  const Term* step = sequence->items[2];
  return GetIterator(
      tracer,
      tracer.terms.Compound(Form::kRange,
                            {apply(Operator::kAdd, start, apply(Operator::kMultiply, last, step)),
                             apply(Operator::kSubtract, start, step),
                             apply(Operator::kSubtract, tracer.terms.Int(0), step)}));
}

}  // namespace

const Term* ZipRows(Tracer& tracer, const Term* rows) {
  trace::Models& models = tracer.objects.models;
  const Term* row = models.Item(rows);
  const std::optional<trace::ValueClass> likely = trace::Models::ClassOf(row);
  if (likely.has_value() && likely->guard.type != &PyTuple_Type &&
      likely->guard.type != &PyList_Type)
    trace::Unsupported("`zip(*rows)` of many rows that are not tuples or lists");
  tracer.PrepareForTransaction();
  const Term* column = models.Like(&PyTuple_Type, row != nullptr ? models.Item(row) : nullptr);
  return PlainCall{PyRef::Borrow(objects::ZipRowsFunction()), "r", {"zip", {rows}}}.Create(
      tracer, models.Like(&PySetIter_Type, column));
}

void AddIterators(FunctionTable& table) {
  table.Add("builtins", "enumerate", Enumerate);
  table.Add("builtins", "zip", Zip);
  table.Add("builtins", "reversed", Reversed);
  table.AddNumpy("ndenumerate", NdEnumerate, FunctionTable::Effect::kNoCall);
  table.AddNumpy("ndindex", NdIndex, FunctionTable::Effect::kNoCall);
  table.Add("builtins", "iter", [](Tracer& tracer, const Call& call) {
    const auto [iterable] = call.Bind(1, {"/iterable"});
    // Even at its end, a deque's iterator notices a change, so the deque has to be a real one.
    if (TypeOf(iterable) != objects::DequeType()) return GetIterator(tracer, iterable);
    return PlainCall::Of(objects::DequeType(), "__iter__", "i", {iterable})
        .Create(tracer,
                tracer.objects.models.Like(&PySetIter_Type, tracer.objects.models.Item(iterable)));
  });
}

const Term* GetIterator(Tracer& tracer, const Term* iterable) {
  if (const Term* iterator = OverNumpys(tracer, iterable)) return iterator;
  if (iterable->is_iterator() || objects::IsPlainIterator(TypeOf(iterable))) return iterable;
  if (const Term* members = Members(tracer, iterable)) iterable = members;
  if (const Term* keys = KnownView(tracer, iterable, "keys")) iterable = keys;
  if (iterable->is_numeric() || IsSequence(tracer, iterable))
    return OverSequence(tracer, Form::kSequenceIterator, iterable);
  if (iterable->form != Form::kRange) return OverContainer(tracer, iterable);
  const Terms& range = iterable->items;
  // The counter goes one step past the last item.
  Value* step = range[2]->value;
  if (!step->Is(1) && !step->Is(-1)) {
    tracer.Check(tracer.builder.Not(tracer.builder.Apply(Op::kAddWraps, {range[1]->value, step})),
                 kRangeTooLong);
  }
  Term iterator = {.form = Form::kRangeIterator, .items = {range[0], range[1], range[2], range[0]}};
  iterator.is_fixed = tracer.FixIfUnrolled(iterator);
  return tracer.terms.Make(std::move(iterator));
}

const Term* Next(Tracer& tracer, const Term*& iterator) {
  if (!iterator->is_iterator()) return NextOfReal(tracer, iterator);
  Term advanced = *iterator;
  const Term* item = nullptr;
  if (advanced.form == Form::kRangeIterator) {
    item = NextOfRange(tracer, advanced.items);
  } else if (advanced.form == Form::kEnumerate) {
    item = NextOfEnumerate(tracer, advanced.items);
  } else if (advanced.form == Form::kZip) {
    item = NextOfZip(tracer, advanced.items, advanced.object != nullptr);
  } else {
    item = NextOfSequence(tracer, advanced.items, advanced.form == Form::kReversed ? -1 : 1,
                          advanced.is_fixed);
  }
  iterator = tracer.terms.Make(std::move(advanced));
  return item;
}

bool IteratesOverKnownItems(const Term* iterator) {
  if (iterator->form == Form::kRangeIterator) return iterator->is_fixed;
  if (iterator->form == Form::kSequenceIterator || iterator->form == Form::kReversed)
    return iterator->is_fixed || iterator->items[1]->form == Form::kTuple ||
           iterator->items[1]->form == Form::kList;
  return iterator->is_iterator() && iterator->suspended == nullptr &&
         std::ranges::any_of(iterator->items, IteratesOverKnownItems);
}

const Term* FoldRest(Tracer& tracer, const Term* vector, const Term* first,
                     absl::FunctionRef<const Term*(const Term*, const Term*)> combine) {
  ir::Builder& builder = tracer.builder;
  ir::Graph& graph = builder.graph();
  ir::Node* block = builder.Append(Op::kBlock, {});
  builder.SetRegion(graph.NewRegion(block));
  ir::Node* loop = builder.Append(Op::kLoop, {builder.Int(1), first->value});
  builder.SetRegion(graph.NewRegion(loop));
  Value* index = graph.AddParameter(builder.region(), ir::Type::Scalar(DType::kInt64));
  Value* so_far = graph.AddParameter(builder.region(), first->value->type);
  ir::Node* test = builder.Append(Op::kIf, {builder.Less(index, vector->shape()[0])});

  builder.SetRegion(graph.NewRegion(test));
  Value* next = combine(tracer.terms.Numpy(so_far), numpy::Row(tracer, vector, index))->value;
  builder.Append(Op::kContinue, {builder.Add(index, builder.Int(1)), next})->target = loop;
  builder.SetRegion(graph.NewRegion(test));
  builder.Append(Op::kBreak, {so_far})->target = block;
  builder.SetRegion(block->parent);
  return tracer.terms.Numpy(graph.AddResult(block, so_far->type));
}

Value* RangeLength(Tracer& tracer, const Term* range) {
  ir::Builder& builder = tracer.builder;
  Value* start = range->items[0]->value;
  Value* stop = range->items[1]->value;
  Value* step = range->items[2]->value;
  Value* upward = builder.Less(builder.Int(0), step);
  const ir::Values ends = {builder.Select(upward, stop, start),
                           builder.Select(upward, start, stop)};
  Value* stride = builder.Apply(Op::kAbsolute, {step});
  tracer.Check(builder.And(builder.Not(builder.Apply(Op::kSubtractWraps, ends)),
                           builder.Less(builder.Int(0), stride)),
               kRangeTooLong);
  Value* span = builder.Maximum(builder.Apply(Op::kSubtract, ends), builder.Int(0));
  return builder.Add(
      builder.Apply(Op::kFloorDivide, {builder.Subtract(span, builder.Int(1)), stride}),
      builder.Int(1));
}

}  // namespace stillframe::capture
