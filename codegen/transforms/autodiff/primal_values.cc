#include "codegen/transforms/autodiff/primal_values.h"

#include <algorithm>

#include "codegen/analysis/counted_loop.h"
#include "codegen/ir/editing.h"

namespace stillframe::ir {

bool IsInScopeOfBackwardSweep(const Value* value, const Span& span) {
  return value->is_constant() || Encloses(DefiningRegion(value), span.region);
}

Values PrimalValues::operator()(absl::Span<Value* const> values) {
  Values primals;
  for (Value* value : values) primals.push_back((*this)(value));
  return primals;
}

Type PrimalValues::operator()(Type type) {
  type.shape = (*this)(type.shape);
  return type;
}

bool PrimalValues::IsCheap(const Node& node) const {
  if (IsView(node.op)) return true;
  if (!IsPure(node.op) || node.op == Op::kStride || node.op == Op::kOverlaps) return false;
  const auto is_free = [this](const Value* operand) {
    return !operand->is_array() && (!IsInexact(operand->dtype()) ||
                                    IsInScopeOfBackwardSweep(operand, writer_.request.span));
  };
  const auto expensive = std::ssize(node.operands) - std::ranges::count_if(node.operands, is_free);
  return Info(node.op).cost <= 2 && node.op != Op::kCallMath && expensive == 0;
}

Value* PrimalValues::Remake(const Node& node) {
  const Value* original = node.result();
  const Values operands = (*this)(node.operands);
  Value* made = writer_.builder.Pure(node.op, operands, (*this)(original->type), node.attributes);
  made->range = original->range;
  return made;
}

Value* PrimalValues::operator()(Value* value) {
  if (IsInScopeOfBackwardSweep(value, writer_.request.span)) return value;
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  if (value->node != nullptr && !value->node->IsMap() && IsCheap(*value->node)) {
    Value* made = Remake(*value->node);
    return known_[value] = made;
  }
  // An array's sizes must be popped before the array, since its type refers to them.
  Type type = value->type;
  for (Value*& extent : type.shape) {
    if (IsInScopeOfBackwardSweep(extent, writer_.request.span)) continue;
    Value*& popped = popped_[extent];
    if (popped == nullptr) popped = Save(extent, extent->type);
    extent = popped;
  }
  Value*& popped = popped_[value];
  if (popped == nullptr) popped = Save(value, std::move(type));
  return known_[value] = popped;
}

Value* PrimalValues::Save(Value* value, Type type) {
  saved_.push_back(value);
  Value* popped = writer_.builder.graph().AddResult(pop_, std::move(type));
  popped->range = value->range;
  return popped;
}

Value* PrimalValues::Contents(Value* value, const Node& node) {
  if (!value->is_array()) return (*this)(value);
  if (activity_.MayChangeAfter(value, node)) {
    Value*& copy = copies_[{value, &node}];
    const bool is_result = value->node == &node;
    if (copy == nullptr) {
      Exit* exit = writer_.request.new_exit(Reason::kTapeOutOfMemory);
      InsertBefore(writer_.builder, is_result ? NodeAfter(node) : node, [&] {
        copy = Map(writer_.builder, Op::kCast, {value}, value->dtype(), value->type.shape,
                   OrderLike(value->type), exit);
      });
    }
    return (*this)(copy);
  }
  // A cheap map of one array is computed again from that array, so that both need not be stored.
  const Node* map = value->node;
  const bool is_cheap = map != nullptr && map->IsMap() && !activity_.IsOutside(value) &&
                        Info(map->op).cost <= 2 && activity_.FamilyOf(value).writes.empty() &&
                        std::ranges::count_if(map->operands, &Value::is_array) <= 1 &&
                        std::ranges::none_of(map->operands, [&](const Value* operand) {
                          return operand->is_array() && activity_.MayChangeAfter(operand, *map);
                        });
  if (!is_cheap) return (*this)(value);
  Values operands;
  for (Value* operand : map->operands) operands.push_back(Contents(operand, *map));
  Value* made = Map(writer_.builder, map->op, operands, value->dtype(), (*this)(value->type.shape),
                    value->type.layout.order, writer_.exit());
  made->node->is_quiet = true;
  return made;
}

void PrimalValues::Finish(const Node* end) {
  if (saved_.empty()) {
    std::erase(pop_->parent->nodes, pop_);
    pop_->parent->SetNodes(std::vector(pop_->parent->nodes));
  } else {
    InsertBefore(writer_.builder, *end, [this] { writer_.Push(saved_); });
  }
}

}  // namespace stillframe::ir
