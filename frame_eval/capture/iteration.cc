// `for` over ranges, arrays, tuples and lists.
#include <algorithm>

#include "frame_eval/capture/instructions.h"
#include "frame_eval/numpy/numpy.h"

namespace stillframe::capture {
namespace {

using ir::Op;
using ir::Value;

constexpr const char* kTooLong = "a range needs more than 64 bits";

bool AdvanceRange(Tracer& tracer, Terms& iterator) {
  ir::Builder& builder = tracer.builder;
  Value* next = iterator[0]->value;
  Value* stop = iterator[1]->value;
  Value* step = iterator[2]->value;
  const ir::Interval& first = iterator[3]->value->range;
  Value* upward = builder.Less(builder.Int(0), step);
  if (!tracer.Decide(builder.Select(upward, builder.Less(next, stop), builder.Less(stop, next))))
    return false;
  // These bounds are what removes most overflow checks and tests for a negative index.
  if (upward->Is(1)) next = builder.Assume(next, {first.low, stop->range.high - 1});
  if (upward->Is(0)) next = builder.Assume(next, {stop->range.low + 1, first.high});
  iterator[0] = tracer.terms.Python(builder.Add(next, step));
  tracer.Push(tracer.terms.Python(next));
  return true;
}

bool AdvanceSequence(Tracer& tracer, Terms& iterator) {
  ir::Builder& builder = tracer.builder;
  Value* index = iterator[0]->value;
  const Term* sequence = iterator[1];
  if (!tracer.Decide(builder.Less(index, Length(tracer, sequence)))) return false;
  tracer.Push(sequence->is_array() ? numpy::Row(tracer, sequence, index)
                                   : GetItem(tracer, sequence, iterator[0]));
  iterator[0] = tracer.terms.Python(builder.Add(index, builder.Int(1)));
  return true;
}

}  // namespace

const Term* GetIterator(Tracer& tracer, const Term* iterable) {
  ir::Builder& builder = tracer.builder;
  if (iterable->form != Form::kRange) {
    if (!iterable->is_numeric()) ItemsOf(tracer, iterable, "a loop over");
    Length(tracer, iterable);
    return tracer.terms.Compound(Form::kSequenceIterator, {tracer.terms.Int(0), iterable});
  }
  const Terms& range = iterable->items;
  // The counter goes one step past the last item.
  Value* step = range[2]->value;
  if (!step->Is(1) && !step->Is(-1)) {
    tracer.Check(builder.Not(builder.Apply(Op::kAddWraps, {range[1]->value, step})), kTooLong);
  }
  return tracer.terms.Compound(Form::kRangeIterator, {range[0], range[1], range[2], range[0]});
}

bool Advance(Tracer& tracer) {
  const Term* iterator = tracer.Peek(1);
  const bool is_range = iterator->form == Form::kRangeIterator;
  if (!is_range && iterator->form != Form::kSequenceIterator)
    trace::UnsupportedOn("a loop over", iterator);
  Terms parts = iterator->items;
  if (!(is_range ? AdvanceRange(tracer, parts) : AdvanceSequence(tracer, parts))) return false;
  tracer.Peek(2) = tracer.terms.Compound(iterator->form, parts);
  return true;
}

bool IteratesOverKnownItems(const Term* iterator) {
  return iterator->form == Form::kSequenceIterator && !iterator->items[1]->is_array();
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
