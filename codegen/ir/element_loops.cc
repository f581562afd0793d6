#include "codegen/ir/element_loops.h"

#include "absl/cleanup/cleanup.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

Node* Block(Builder& builder, absl::FunctionRef<void(Node*)> fill) {
  Node* block = builder.Append(Op::kBlock, {});
  bool is_whole = false;
  const absl::Cleanup leave = [&] {
    builder.SetRegion(block->parent);
    if (!is_whole) block->parent->nodes.pop_back();
  };
  builder.SetRegion(builder.graph().NewRegion(block));
  fill(block);
  is_whole = true;  // NOLINT(clang-analyzer-deadcode.DeadStores): `leave` reads it.
  return block;
}

Values NestFrom(Builder& builder, const Values& shape, absl::Span<const int> order, Values position,
                const Values& start, absl::FunctionRef<Values(const Values&, const Values&)> body) {
  if (order.empty()) return body(position, start);
  if (shape[order[0]]->Is(1))
    return NestFrom(builder, shape, order.subspan(1), position, start, body);
  return For(builder, builder.Int(0), shape[order[0]], start,
             [&](Value* index, const Values& carried) {
               position[order[0]] = index;
               return NestFrom(builder, shape, order.subspan(1), position, carried, body);
             });
}

}  // namespace

Values While(Builder& builder, const Values& start,
             absl::FunctionRef<Value*(const Values&)> condition,
             absl::FunctionRef<Values(const Values&)> body) {
  Graph& graph = builder.graph();
  Node* whole = Block(builder, [&](Node* block) {
    Node* loop = builder.Append(Op::kLoop, start);
    builder.SetRegion(graph.NewRegion(loop));
    Values carried;
    for (const Value* first : start)
      carried.push_back(graph.AddParameter(builder.region(), first->type));
    Node* test = builder.Append(Op::kIf, {condition(carried)});
    builder.SetRegion(graph.NewRegion(test));
    builder.Append(Op::kContinue, body(carried))->target = loop;
    builder.SetRegion(graph.NewRegion(test));
    builder.Append(Op::kBreak, carried)->target = block;
  });
  for (const Value* first : start) graph.AddResult(whole, first->type);
  return whole->results;
}

Values For(Builder& builder, Value* begin, Value* end, const Values& start,
           absl::FunctionRef<Values(Value*, const Values&)> body) {
  Values all = start;
  all.push_back(begin);
  all = While(
      builder, all, [&](const Values& carried) { return builder.Less(carried.back(), end); },
      [&](const Values& carried) {
        Value* index = builder.Assume(carried.back(), {begin->range.low, end->range.high - 1});
        Values next = body(index, {carried.begin(), carried.end() - 1});
        next.push_back(builder.Add(index, builder.Int(1)));
        return next;
      });
  all.pop_back();
  return all;
}

Values Nest(Builder& builder, const Values& shape, const Axes& order, const Values& start,
            absl::FunctionRef<Values(const Values&, const Values&)> body) {
  builder.Append(Op::kConsumeFuel, {builder.Multiply(builder.Product(shape),
                                                     builder.Int(tuning::kWorkOfElementLoop))});
  return NestFrom(builder, shape, order, Values(shape.size(), builder.Int(0)), start, body);
}

void ForEachPosition(Builder& builder, const Values& shape,
                     absl::FunctionRef<void(const Values&)> body) {
  Nest(builder, shape, COrder(static_cast<int>(shape.size())), {},
       [&](const Values& position, const Values&) {
         body(position);
         return Values{};
       });
}

Values Branch(Builder& builder, Value* condition, absl::FunctionRef<Values()> if_true,
              absl::FunctionRef<Values()> if_false) {
  Values results;
  Node* whole = Block(builder, [&](Node* block) {
    Node* test = builder.Append(Op::kIf, {condition});
    for (const auto& side : {if_true, if_false}) {
      builder.SetRegion(builder.graph().NewRegion(test));
      results = side();
      builder.Append(Op::kBreak, results)->target = block;
    }
  });
  for (const Value* result : results) builder.graph().AddResult(whole, result->type);
  return whole->results;
}

void When(Builder& builder, Value* condition, absl::FunctionRef<void()> body) {
  Branch(
      builder, condition,
      [&] {
        body();
        return Values{};
      },
      [] { return Values{}; });
}

}  // namespace stillframe::ir
