#include "codegen/transforms/autodiff/private_copies.h"

#include <algorithm>

#include "codegen/ir/editing.h"
#include "codegen/transforms/autodiff/activity.h"

namespace stillframe::ir {
namespace {

Value* PrivateCopy(Writer& writer, Value* array) {
  writer.Fence();
  Value* copy = writer.Twin(WithoutBroadcast(writer, array), array->type);
  writer.Fence();
  return copy;
}

class Privatizer {
 public:
  Privatizer(Writer& writer, GradientRequest& request)
      : writer_(writer),
        request_(request),
        nodes_(request_.span.nodes()),
        activity_(request_.span, request_.leaves, request_.result) {}

  void Run(Values& kept) {
    for (const Node* node : originals_) activity_.RequireUnchangedIfMaybeView(*node);
    Values older;
    for (const Activity::Family* family : activity_.families())
      std::ranges::copy_if(family->roots, std::back_inserter(older),
                           [this](Value* root) { return activity_.IsOutside(root); });
    InsertBefore(writer_.builder, *nodes_[0], [&] {
      for (Value* root : older) {
        if (!activity_.FamilyOf(root).writes.empty()) RequireApart(root, older);
        if (NeedsCopy(root)) copies_[root] = PrivateCopy(writer_, root);
      }
      for (Value*& leaf : request_.leaves) leaf = CopyOf(leaf);
      ForEachOperand([this](Value* operand) { CopyOf(operand); });
      for (Value*& value : kept) value = CopyOf(value);
    });
    request_.span.begin = nodes_[0]->index;
    for (const Activity::Family* family : activity_.families()) {
      for (Value* root : family->roots) {
        if (activity_.IsOutside(root) || root->node == nullptr || root->node->op != Op::kHost)
          continue;
        if (NeedsCopy(root)) CopyResult(root);
        RequireNoAlias(root, older);
      }
    }
    ForEachOperand([this](Value*& operand) {
      if (const auto copy = copies_.find(operand); copy != copies_.end()) operand = copy->second;
    });
  }

 private:
  bool NeedsCopy(const Value* root) const {
    const Activity::Family& family = activity_.FamilyOf(root);
    return !family.writes.empty() || (activity_.IsActive(root) && !family.is_confined);
  }

  void RequireApart(Value* written, const Values& older) {
    Builder& builder = writer_.builder;
    builder.SetLocation(activity_.FamilyOf(written).writes[0]->location);
    for (Value* other : older) {
      if (other == written) continue;
      builder.Check(
          builder.Not(builder.Pure(Op::kOverlaps, {written, other}, Type::Scalar(DType::kBool))),
          request_.new_exit(Reason::kGradientWritesOverlappingInput));
    }
  }

  // The host may return a view of its operands, or an array whose writes go to a copy. Either would
  // make the copies visible, so both are checked for.
  void RequireNoAlias(Value* result, const Values& older) {
    Builder& builder = writer_.builder;
    const Node& call = *result->node;
    InsertBefore(builder, NodeAfter(call), [&] {
      builder.SetLocation(call.location);
      const auto require_apart = [&](Value* other, Reason reason) {
        builder.Check(
            builder.Not(builder.Pure(Op::kOverlaps, {result, other}, Type::Scalar(DType::kBool))),
            request_.new_exit(reason));
      };
      for (Value* other : older) {
        if (!activity_.FamilyOf(other).writes.empty())
          require_apart(other, Reason::kGradientWritesArrayInObject);
      }
      for (Value* operand : call.operands) {
        if (operand->is_array() && NeedsCopy(result))
          require_apart(copies_.contains(operand) ? copies_[operand] : operand,
                        Reason::kGradientWritesLibraryView);
      }
    });
  }

  void CopyResult(Value* result) {
    const Activity::Family& family = activity_.FamilyOf(result);
    if (!family.writes.empty() && !result->node->IsHost(HostRole::kLibraryCall))
      throw NoDerivative{family.writes[0]->location, Reason::kGradientWritesFoundArray};
    InsertBefore(writer_.builder, NodeAfter(*result->node),
                 [&] { copies_[result] = PrivateCopy(writer_, result); });
  }

  // A view from before the span is made again on the copy.
  Value* CopyOf(Value* value) {
    if (!value->is_array() || !activity_.IsOutside(value) ||
        !copies_.contains(activity_.RootOf(value)))
      return value;
    if (!copies_.contains(value)) {
      Values operands = value->node->operands;
      operands[0] = CopyOf(operands[0]);
      copies_[value] =
          writer_.builder.Pure(value->node->op, operands, value->type, value->node->attributes);
    }
    return copies_[value];
  }

  void ForEachOperand(absl::FunctionRef<void(Value*&)> visit) {
    for (Node* node : originals_) std::ranges::for_each(node->operands, visit);
  }

  std::vector<Node*> AllNodes() const {
    std::vector<Node*> all = nodes_;
    for (const Node* node : nodes_) {
      for (const Region* region : node->regions)
        Walk(*region, [&](Node* inner) { all.push_back(inner); });
    }
    return all;
  }

  Writer& writer_;
  GradientRequest& request_;
  std::vector<Node*> nodes_;
  std::vector<Node*> originals_ = AllNodes();
  Activity activity_;
  absl::flat_hash_map<const Value*, Value*> copies_;
};

}  // namespace

void MakePrivateCopies(Writer& writer, GradientRequest& request, Values& kept) {
  Privatizer(writer, request).Run(kept);
}

}  // namespace stillframe::ir
