#include "codegen/analysis/lanes.h"

#include <algorithm>

namespace stillframe::ir {
namespace {

bool LiesInInnerLoop(const Node& node, const Node& outer) {
  for (const Node* holder = node.parent->parent; holder != &outer;
       holder = holder->parent->parent) {
    if (holder->op == Op::kLoop) return true;
  }
  return false;
}

}  // namespace

Carry CarryOf(const CountedLoop& counted, int parameter) {
  const Value* start = counted.parameters()[parameter];
  if (start->type.kind != TypeKind::kScalar) return Carry::kOther;
  // For each value that derives from the parameter, the most terms that have been added to it.
  absl::flat_hash_map<const Value*, int> terms = {{start, 0}};
  absl::flat_hash_set<const Value*> unrelated;
  bool is_used = false;
  bool is_sum = start->dtype() == DType::kInt64 || IsFloat(start->dtype());
  counted.WalkIteration([&](const Node* node) {
    for (int i = 0; i < std::ssize(node->operands); ++i) {
      const auto known = terms.find(node->operands[i]);
      if (known == terms.end()) {
        if (node->op == Op::kBreak) unrelated.insert(node->target->results[i]);
        continue;
      }
      const int count = known->second;
      is_used = true;
      if (node->op == Op::kBreak) {
        int& most = terms[node->target->results[i]];
        most = std::max(most, count);
      } else if (node->op == Op::kAdd || (node->op == Op::kSubtract && i == 0)) {
        is_sum &= count == 0 && !LiesInInnerLoop(*node, *counted.loop) &&
                  terms.emplace(node->result(), 1).second;
      } else {
        is_sum &= (node == counted.next && i == parameter) || node->op == Op::kAddWraps ||
                  node->op == Op::kSubtractWraps || node->op == Op::kReportResult ||
                  node->op == Op::kIsFinite;
      }
    }
  });
  if (!is_used) return Carry::kLast;
  is_sum &=
      terms.contains(counted.next->operands[parameter]) &&
      std::ranges::none_of(unrelated, [&](const Value* value) { return terms.contains(value); });
  return is_sum ? Carry::kSum : Carry::kOther;
}

LaneAnalysis::LaneAnalysis(const CountedLoop& counted) : counted_(counted) {
  for (size_t i = 0; i < counted.steps.size(); ++i)
    Raise(counted.parameters()[i],
          counted.steps[i].has_value() ? Spread::kLinear : Spread::kVarying);
  counted.WalkIteration([this](const Node* node) {
    nodes_.push_back(node);
    if (node->target != nullptr) jumps_.push_back(node);
  });
  while (std::exchange(changed_, false)) {
    for (const Node* node : nodes_) Visit(*node);
  }
}

Spread LaneAnalysis::Of(const Value* value) const {
  const auto known = spreads_.find(value);
  return known != spreads_.end() ? known->second : Spread::kUniform;
}

bool LaneAnalysis::Diverges(const Node& branch) const {
  return &branch != counted_.test && Of(branch.operands[0]) != Spread::kUniform &&
         !counted_.Leaves(*branch.regions[0]) && !counted_.Leaves(*branch.regions[1]);
}

bool LaneAnalysis::Reconverges(const Node& label) const {
  return std::ranges::all_of(jumps_, [&](const Node* jump) {
    return !Encloses(label.regions[0], jump->parent) ||
           Encloses(label.regions[0], jump->target->regions[0]) ||
           !Encloses(counted_.loop->regions[0], jump->target->regions[0]);
  });
}

void LaneAnalysis::Raise(const Value* value, Spread spread) {
  if (spread <= Of(value)) return;
  spreads_[value] = spread;
  changed_ = true;
}

Spread LaneAnalysis::OfResult(const Node& node) const {
  int linear = 0;
  if (const Value* index = WrappedIndex(node); index != nullptr && Of(index) == Spread::kLinear)
    return Spread::kLinear;  // Vector code falls back to scalar code if the index is negative.
  for (const Value* operand : node.operands) {
    if (Of(operand) == Spread::kVarying) return Spread::kVarying;
    linear += Of(operand) == Spread::kLinear ? 1 : 0;
  }
  if (linear == 0) return Spread::kUniform;
  switch (node.op) {
    case Op::kAdd:
    case Op::kSubtract:
    case Op::kNegative:
    case Op::kAssume:
    case Op::kOffset:
    case Op::kView:
      return Spread::kLinear;
    case Op::kMultiply:
      return linear == 1 ? Spread::kLinear : Spread::kVarying;
    default:
      return Spread::kVarying;
  }
}

void LaneAnalysis::Receive(const Node& jump, const Node& label) {
  if (&label == counted_.loop || !Encloses(counted_.loop->regions[0], label.parent)) return;
  bool is_mixed = IsSplit(&label);
  if (label.op == Op::kLoop && is_mixed) {
    // With only one back edge, the lanes that repeat the loop do so together.
    is_mixed = std::ranges::count(jumps_, &label, &Node::target) > 1 ||
               (&jump != &label && LiesInInnerLoop(jump, label));
  }
  const Values& values = label.op == Op::kLoop ? label.regions[0]->parameters : label.results;
  for (size_t i = 0; i < values.size(); ++i) {
    if (is_mixed || Of(jump.operands[i]) != Spread::kUniform) Raise(values[i], Spread::kVarying);
  }
}

void LaneAnalysis::Visit(const Node& node) {
  if (node.op == Op::kLoop || node.target != nullptr) {
    Receive(node, node.target != nullptr ? *node.target : node);
  } else if (node.op == Op::kIf && Diverges(node)) {
    for (const Node* holder = node.parent->parent;; holder = holder->parent->parent) {
      if (holder->op == Op::kIf) continue;
      changed_ |= split_.insert(holder).second;
      if (Reconverges(*holder)) break;
    }
  } else if (node.op != Op::kBlock && !node.results.empty()) {
    Raise(node.result(), OfResult(node));
  }
}

}  // namespace stillframe::ir
