#include "codegen/analysis/counted_loop.h"

#include <algorithm>

namespace stillframe::ir {
namespace {

constexpr int64_t kLargestStep = 1 << 20;

std::optional<int64_t> StepTo(const Value* next, const Value* parameter) {
  if (parameter->type != Type::Scalar(DType::kInt64)) return std::nullopt;
  Int128 step = 0;
  while (next != parameter) {
    const Node* node = next->node;
    if (node == nullptr) return std::nullopt;
    if (node->op == Op::kAdd && node->operands[1]->is_constant()) {
      step += node->operands[1]->bits;
    } else if (node->op != Op::kAssume) {
      return std::nullopt;
    }
    next = node->operands[0];
  }
  if (step < -kLargestStep || step > kLargestStep) return std::nullopt;
  return step;
}

bool IsPlain(const Node* node) {
  return node->op == Op::kCheck ||
         (IsPure(node->op) && node->result()->type.kind == TypeKind::kScalar);
}

void WalkOn(const CountedLoop& counted, const Region& region,
            absl::FunctionRef<void(Node*)> visit) {
  for (Node* node : region.nodes) {
    visit(node);
    for (const Region* inner : node->regions) {
      if (node != counted.test || inner == counted.body()) {
        if (node->op != Op::kIf || !counted.Leaves(*inner)) WalkOn(counted, *inner, visit);
      }
    }
  }
}

}  // namespace

std::optional<CountedLoop> CountedLoop::Of(Node* loop) {
  if (loop->op != Op::kLoop) return std::nullopt;
  const std::vector<Node*>& head = loop->regions[0]->nodes;
  CountedLoop counted = {loop, head[0]->op == Op::kPoll ? head[0] : nullptr, head.back()};
  if (counted.test->op != Op::kIf ||
      !std::all_of(head.begin() + (counted.poll != nullptr ? 1 : 0), head.end() - 1, IsPlain))
    return std::nullopt;
  const Node* comparison = counted.test->operands[0]->node;
  if (comparison == nullptr || comparison->op != Op::kLess) return std::nullopt;
  int continues = 0;
  Walk(*loop->regions[0], [&](Node* node) {
    if (node->target != loop) return;
    counted.next = node;
    ++continues;
  });
  if (continues != 1 || !Encloses(counted.body(), counted.next->parent)) return std::nullopt;

  counted.counter = -1;
  for (const Value* parameter : counted.parameters()) {
    const int number = static_cast<int>(counted.steps.size());
    const int64_t step =
        counted.steps.emplace_back(StepTo(counted.next->operands[number], parameter)).value_or(0);
    if (step == 0 || comparison->operands[step > 0 ? 0 : 1] != parameter) continue;
    counted.counter = number;
    counted.bound = comparison->operands[step > 0 ? 1 : 0];
  }
  if (counted.counter < 0) return std::nullopt;
  return counted;
}

bool CountedLoop::Defines(const Value* value) const {
  return !value->is_constant() && Encloses(loop->regions[0], DefiningRegion(value));
}

bool CountedLoop::BreaksOut() const {
  bool found = false;
  Walk(*body(), [&](const Node* node) {
    found |= node->target != nullptr && !Encloses(loop->regions[0], node->target->regions[0]);
  });
  return found;
}

bool CountedLoop::Leaves(const Region& region) const {
  bool stays = false;
  Walk(region, [&](const Node* node) {
    stays |= node->target != nullptr && !Encloses(&region, node->target->parent) &&
             Encloses(loop->regions[0], node->target->regions[0]);
  });
  return !stays;
}

void CountedLoop::WalkIteration(absl::FunctionRef<void(Node*)> visit) const {
  WalkOn(*this, *loop->regions[0], visit);
}

const Region* DefiningRegion(const Value* value) {
  return value->node != nullptr ? value->node->parent : value->region;
}

bool IsClosed(const Node& label) {
  bool is_closed = true;
  Walk(*label.regions[0], [&](const Node* node) {
    is_closed &= node->target == nullptr || Encloses(label.regions[0], node->target->regions[0]);
  });
  return is_closed;
}

Value* WrappedIndex(const Node& node) {
  if (node.op != Op::kSelect || node.result()->type != Type::Scalar(DType::kInt64)) return nullptr;
  Value* index = node.operands[2];
  const Node* test = node.operands[0]->node;
  const Node* sum = node.operands[1]->node;
  const bool wraps = test != nullptr && test->op == Op::kLess && test->operands[0] == index &&
                     test->operands[1]->Is(0) && sum != nullptr && sum->op == Op::kAdd;
  return wraps ? index : nullptr;
}

}  // namespace stillframe::ir
