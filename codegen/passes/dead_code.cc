#include "codegen/passes/dead_code.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace stillframe::ir {
namespace {

// The values that a jump's operands are passed to, or null if the node is not a jump.
Values* Destinations(Node& node) {
  switch (node.op) {
    case Op::kLoop:
      return &node.regions[0]->parameters;
    case Op::kContinue:
      return &node.target->regions[0]->parameters;
    case Op::kBreak:
      return &node.target->results;
    default:
      return nullptr;
  }
}

class DeadCodeRemover {
 public:
  void Run(Graph& graph, absl::FunctionRef<bool(const Node&)> must_stay) {
    Walk(*graph.body(), [this](Node* node) { NoteJump(*node); });
    std::vector<Node*> staying;
    Walk(*graph.body(), [&](Node* node) {
      if (IsRoot(*node)) MarkNode(node);
      if (must_stay(*node)) staying.push_back(node);
    });
    Propagate();
    // Going backwards, a node that only another kept node uses is already live. It is then not
    // marked as required, and can still be fused into its user.
    for (Node* node : std::views::reverse(staying)) {
      if (live_nodes_.contains(node)) continue;
      node->is_required = true;
      MarkNode(node);
      Propagate();
    }
    // The jumps are trimmed first, since they find their dead operands from their destinations.
    Walk(*graph.body(), [this](Node* node) { TrimOperands(*node); });
    Sweep(*graph.body());
  }

 private:
  void NoteJump(Node& node) {
    if (node.op == Op::kContinue) repeating_loops_.insert(node.target);
    const Values* destinations = Destinations(node);
    if (destinations == nullptr) return;
    for (size_t i = 0; i < destinations->size(); ++i) {
      sources_[(*destinations)[i]].push_back(node.operands[i]);
    }
  }

  bool IsRoot(const Node& node) const {
    // A loop that never repeats is a peeled iteration, and needs no poll unless it is counted.
    if (node.op == Op::kPoll)
      return node.CountsIterations() || repeating_loops_.contains(node.parent->parent);
    return node.is_required || (HasEffect(node.op) && !node.is_optional);
  }

  void MarkNode(Node* node) {
    if (!live_nodes_.insert(node).second) return;
    if (node->op == Op::kBlock || Destinations(*node) != nullptr) return;
    // Many exits share one snapshot, which may be long.
    const bool has_new_snapshot =
        node->exit != nullptr && live_snapshots_.insert(node->exit->snapshot).second;
    const auto mark = [this](Value* value) { pending_.push_back(value); };
    has_new_snapshot ? ForEachUse(*node, mark) : ForEachOwnUse(*node, mark);
  }

  void Propagate() {
    while (!pending_.empty()) {
      Value* value = pending_.back();
      pending_.pop_back();
      if (!live_values_.insert(value).second) continue;
      if (value->node != nullptr) MarkNode(value->node);
      if (value->buffer != nullptr) pending_.push_back(value->buffer);
      pending_.insert(pending_.end(), value->type.shape.begin(), value->type.shape.end());
      if (const auto entry = sources_.find(value); entry != sources_.end()) {
        pending_.insert(pending_.end(), entry->second.begin(), entry->second.end());
      }
    }
  }

  void TrimOperands(Node& node) const {
    const Values* destinations = Destinations(node);
    if (destinations == nullptr) return;
    Values kept;
    for (size_t i = 0; i < destinations->size(); ++i) {
      if (live_values_.contains((*destinations)[i])) kept.push_back(node.operands[i]);
    }
    node.operands = kept;
  }

  void TrimValues(Values& values) const {
    const auto is_dead = [this](Value* value) { return !live_values_.contains(value); };
    values.erase(std::remove_if(values.begin(), values.end(), is_dead), values.end());
  }

  void Sweep(Region& region) const {
    std::vector<Node*> kept;
    for (Node* node : region.nodes) {
      if (!live_nodes_.contains(node)) continue;
      kept.push_back(node);
      if (node->op == Op::kBlock) TrimValues(node->results);
      for (Region* inner : node->regions) {
        TrimValues(inner->parameters);
        Sweep(*inner);
      }
    }
    region.SetNodes(kept);
  }

  absl::flat_hash_map<Value*, std::vector<Value*>> sources_;
  absl::flat_hash_set<const Node*> repeating_loops_;
  absl::flat_hash_set<const Node*> live_nodes_;
  absl::flat_hash_set<const Value*> live_values_;
  absl::flat_hash_set<const Snapshot*> live_snapshots_;
  std::vector<Value*> pending_;
};

}  // namespace

void RemoveDeadCode(Graph& graph) {
  RemoveDeadCodeUnless(graph, [](const Node&) { return false; });
}

void RemoveDeadCodeUnless(Graph& graph, absl::FunctionRef<bool(const Node&)> must_stay) {
  DeadCodeRemover().Run(graph, must_stay);
}

}  // namespace stillframe::ir
