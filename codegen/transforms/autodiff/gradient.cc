#include "codegen/transforms/autodiff/gradient.h"

#include "codegen/ir/editing.h"
#include "codegen/transforms/autodiff/private_copies.h"
#include "codegen/transforms/autodiff/reverse_control.h"

namespace stillframe::ir {

Value* MarkLeaf(Builder& builder, Value* value) {
  if (!value->is_array()) return Opaque(builder, value);
  const Node& shared = *View(builder, value, ViewMap::Identity(builder, value))->node;
  Node* own = builder.Append(Op::kView, shared.operands);
  own->attributes = shared.attributes;
  return builder.graph().AddResult(own, value->type);
}

Value* StopGradient(Builder& builder, Value* value, Exit* exit) {
  Value* copy = value->is_array() ? Map(builder, Op::kCast, {value}, value->dtype(),
                                        value->type.shape, OrderLike(value->type), exit)
                                  : MarkLeaf(builder, value);
  copy->node->attributes = CastAttributes{CastRole::kStopGradient};
  return copy;
}

void MarkAsMaybeView(Node& copy) { copy.attributes = CastAttributes{CastRole::kMaybeView}; }

void Isolate(Builder& builder, GradientRequest request) {
  Writer writer(builder, request);
  Values kept;
  MakePrivateCopies(writer, request, kept);
}

Values Differentiate(Builder& builder, GradientRequest request, Values& kept) {
  Writer writer(builder, request);
  const int location = builder.location();
  MakePrivateCopies(writer, request, kept);
  const std::vector<Node*> nodes = request.span.nodes();
  // Often only the derivatives are wanted, and the function's own value may then be dropped.
  for (Node* node : nodes) {
    node->is_repeated = true;
    for (const Region* region : node->regions)
      Walk(*region, [](Node* inner) { inner->is_repeated = true; });
  }
  const Activity activity(request.span, request.leaves, request.result);
  builder.SetLocation(location);
  // Replaying a loop from a checkpoint restores its arrays' old contents, so the final contents of
  // a kept array are copied first.
  for (Value*& value : kept) {
    if (request.uses_checkpoints && value->is_array() && !activity.FamilyOf(value).writes.empty())
      value = writer.Copy(value, value->type);
  }
  writer.Fence();

  Sweep sweep = {writer, activity, Cells(writer), {}, request.span.region->nodes.back()};
  Adjoints adjoints(sweep);
  adjoints.Add(request.result, builder.Float(request.result->dtype(), 1));
  ReverseSpan(sweep, adjoints, nodes);
  builder.SetLocation(location);
  Values gradients;
  for (Value* leaf : request.leaves) {
    Value* adjoint = activity.IsActive(leaf) ? adjoints.Take(leaf) : nullptr;
    if (adjoint == nullptr) adjoint = builder.Float(leaf->dtype(), 0);
    gradients.push_back(leaf->is_array() ? writer.Copy(adjoint, leaf->type) : adjoint);
  }
  adjoints.primal.Finish(nullptr);
  if (writer.has_tape()) {
    InsertBefore(builder, *nodes[0], [&] {
      writer.OnTape(runtime::TapeAction::kLimit,
                    request.uses_checkpoints ? builder.Int(INT64_MAX) : request.budget);
    });
  }
  return gradients;
}

}  // namespace stillframe::ir
