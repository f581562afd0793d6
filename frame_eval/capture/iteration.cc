// `for` over ranges, arrays, tuples and lists, and over `enumerate`, `zip` and `reversed` of them.
//
// An iterator is on the stack alone, so advancing it can replace its term. `Tracer::Pop` sees to
// that: it refuses to let one go anywhere else.
#include <algorithm>

#include "frame_eval/capture/instructions.h"
#include "frame_eval/numpy/numpy.h"

namespace stillframe::capture {
namespace {

using ir::Op;
using ir::Value;

constexpr const char* kTooLong = "a range needs more than 64 bits";

// Each of these returns the next item and updates the iterator's parts, or returns null.
const Term* Next(Tracer& tracer, const Term*& iterator);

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

const Term* NextOfSequence(Tracer& tracer, Terms& parts, int step) {
  ir::Builder& builder = tracer.builder;
  const Term* index = parts[0];
  const Term* sequence = parts[1];
  if (!tracer.Decide(step > 0 ? builder.Less(index->value, Length(tracer, sequence))
                              : builder.LessEqual(builder.Int(0), index->value)))
    return nullptr;
  parts[0] = tracer.terms.Python(builder.Add(index->value, builder.Int(step)));
  return sequence->is_array() ? numpy::Row(tracer, sequence, index->value)
                              : GetItem(tracer, sequence, index);
}

const Term* NextOfEnumerate(Tracer& tracer, Terms& parts) {
  const Term* count = parts[0];
  const Term* item = Next(tracer, parts[1]);
  if (item == nullptr) return nullptr;
  parts[0] = ApplyToNumbers(tracer, Operator::kAdd, {count, tracer.terms.Int(1)});
  return tracer.terms.Tuple({count, item});
}

const Term* NextOfZip(Tracer& tracer, Terms& parts) {
  Terms items;
  for (const Term*& part : parts) {
    if (items.emplace_back(Next(tracer, part)) == nullptr) return nullptr;
  }
  return tracer.terms.Tuple(items);
}

const Term* Next(Tracer& tracer, const Term*& iterator) {
  if (!iterator->is_iterator()) trace::UnsupportedOn("a loop over", iterator);
  Terms parts = iterator->items;
  const Form form = iterator->form;
  const Term* item = nullptr;
  if (form == Form::kRangeIterator) {
    item = NextOfRange(tracer, parts);
  } else if (form == Form::kEnumerate) {
    item = NextOfEnumerate(tracer, parts);
  } else if (form == Form::kZip) {
    item = NextOfZip(tracer, parts);
  } else {
    item = NextOfSequence(tracer, parts, form == Form::kReversed ? -1 : 1);
  }
  iterator = tracer.terms.Compound(form, parts);
  return item;
}

Value* SequenceLength(Tracer& tracer, const Term* sequence) {
  if (!sequence->is_numeric()) ItemsOf(tracer, sequence, "a loop over");
  return Length(tracer, sequence);
}

const Term* Enumerate(Tracer& tracer, const Call& call) {
  const auto [iterable, start] = call.Bind(1, {"iterable", "start"});
  Value* first = start != nullptr ? numpy::AsIndex(tracer, start) : tracer.builder.Int(0);
  if (first == nullptr) trace::UnsupportedOn("`enumerate` that starts from", start);
  return tracer.terms.Compound(Form::kEnumerate,
                               {tracer.terms.Python(first), GetIterator(tracer, iterable)});
}

const Term* Zip(Tracer& tracer, const Call& call) {
  if (!call.keywords.empty() || call.positional.empty())
    trace::Unsupported("`zip` with these arguments");
  Terms iterators;
  for (const Term* iterable : call.positional) iterators.push_back(GetIterator(tracer, iterable));
  return tracer.terms.Compound(Form::kZip, iterators);
}

const Term* Reversed(Tracer& tracer, const Call& call) {
  const auto [sequence] = call.Bind(1, {"/sequence"});
  const auto apply = [&](Operator op, const Term* left, const Term* right) {
    return ApplyToNumbers(tracer, op, {left, right});
  };
  const bool is_range = sequence->form == Form::kRange;
  Value* length = is_range ? RangeLength(tracer, sequence) : SequenceLength(tracer, sequence);
  const Term* last = apply(Operator::kSubtract, tracer.terms.Python(length), tracer.terms.Int(1));
  if (!is_range) return tracer.terms.Compound(Form::kReversed, {last, sequence});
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

void AddIterators(FunctionTable& table) {
  table.Add("builtins", "enumerate", Enumerate);
  table.Add("builtins", "zip", Zip);
  table.Add("builtins", "reversed", Reversed);
}

const Term* GetIterator(Tracer& tracer, const Term* iterable) {
  if (iterable->is_iterator()) return iterable;
  if (iterable->form != Form::kRange) {
    SequenceLength(tracer, iterable);
    return tracer.terms.Compound(Form::kSequenceIterator, {tracer.terms.Int(0), iterable});
  }
  const Terms& range = iterable->items;
  // The counter goes one step past the last item.
  Value* step = range[2]->value;
  if (!step->Is(1) && !step->Is(-1)) {
    tracer.Check(tracer.builder.Not(tracer.builder.Apply(Op::kAddWraps, {range[1]->value, step})),
                 kTooLong);
  }
  return tracer.terms.Compound(Form::kRangeIterator, {range[0], range[1], range[2], range[0]});
}

bool Advance(Tracer& tracer) {
  const Term* iterator = tracer.PopAsItIs();
  const Term* item = Next(tracer, iterator);
  if (item == nullptr) return false;
  tracer.Push(iterator);
  tracer.Push(item);
  return true;
}

bool IteratesOverKnownItems(const Term* iterator) {
  if (iterator->form == Form::kSequenceIterator || iterator->form == Form::kReversed)
    return !iterator->items[1]->is_array();
  return iterator->is_iterator() && std::ranges::any_of(iterator->items, IteratesOverKnownItems);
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
               kTooLong);
  Value* span = builder.Maximum(builder.Apply(Op::kSubtract, ends), builder.Int(0));
  return builder.Add(
      builder.Apply(Op::kFloorDivide, {builder.Subtract(span, builder.Int(1)), stride}),
      builder.Int(1));
}

}  // namespace stillframe::capture
