#include "codegen/passes/cse.h"

#include <algorithm>

#include "codegen/analysis/aliases.h"
#include "codegen/analysis/counted_loop.h"
#include "codegen/analysis/expensive_work.h"
#include "codegen/passes/error_sources.h"

namespace stillframe::ir {
namespace {

bool AlwaysFollows(const Node& later, const Node& earlier) {
  return later.parent == earlier.parent &&
         std::ranges::none_of(later.parent->nodes, [&](const Node* node) {
           return node->index > earlier.index && node->index < later.index &&
                  !node->regions.empty() && !IsClosed(*node);
         });
}

class CommonSubexpressions {
 public:
  explicit CommonSubexpressions(Graph& graph)
      : graph_(graph), aliases_(graph), written_(WrittenRoots(graph)) {
    Walk(*graph.body(), [this](const Node* node) {
      // BLAS has another routine for a matrix times its own transpose, which may give other bits.
      // So two factors must not become the same array.
      if (node->op == Op::kMatmul && node->Get<MatmulAttributes>().dot != runtime::DotKind::kNone &&
          node->result()->type.rank() >= 2) {
        for (const Value* factor : node->operands) factors_.insert(RootOf(factor));
      }
      if (node->exit == nullptr) return;
      for (const Value* value : node->exit->snapshot->values) in_snapshots_.insert(RootOf(value));
    });
  }

  void Visit(const Region& region) {
    for (Node* node : region.nodes) {
      for (Value*& operand : node->operands) {
        if (const auto earlier = replacements_.find(operand); earlier != replacements_.end())
          operand = earlier->second;
      }
      if (ComputesFromOperands(*node)) Number(*node);
      if (node->op == Op::kLoop || node->regions.empty()) NoteWrites(*node);
      for (const Region* inner : node->regions) Visit(*inner);
    }
  }

 private:
  using Key = std::vector<int64_t>;

  void NoteWrites(const Node& node) {
    // A loop may be waiting for another thread's write, so it counts as a write itself.
    if (node.op == Op::kLoop) ++versions_[nullptr];
    ForEachWrite(node, [this](const Value* root) {
      ++versions_[root != nullptr && aliases_.IsPrivate(root) ? root : nullptr];
    });
  }

  bool NeverChanges(const Value* root) const {
    return !root->is_array() || (aliases_.IsPrivate(root) && !written_.contains(root));
  }

  void Describe(const Value* value, Key& key) {
    const auto twin = twins_.find(value);
    key.push_back(std::bit_cast<intptr_t>(twin != twins_.end() ? twin->second : value));
    const Value* root = RootOf(value);
    if (!NeverChanges(root)) key.push_back(versions_[aliases_.IsPrivate(root) ? root : nullptr]);
  }

  void Number(Node& node) {
    Value* result = node.result();
    if (!NeverChanges(RootOf(result))) return;
    Key key = {static_cast<int64_t>(node.op), node.is_quiet ? 1 : 0,
               graph_.IsFastMath(node.location) ? 1 : 0};
    for (const Value* operand : node.operands) Describe(operand, key);
    for (const Node* earlier : nodes_[key]) {
      if (earlier->attributes != node.attributes || earlier->result()->type != result->type ||
          !DominatesEnd(*earlier, node.parent))
        continue;
      if (WarnsElsewhere(node, *earlier) && !AlwaysFollows(node, *earlier)) continue;
      twins_[result] = earlier->result();
      if (IsExpensive(node)) ReplaceWithEarlier(node, earlier->result());
      return;
    }
    nodes_[key].push_back(&node);
  }

  bool WarnsElsewhere(const Node& node, const Node& earlier) const {
    return graph_.gives_warnings && IsErrorSource(node) && node.location != earlier.location;
  }

  // The node and its operands may now become dead, so their earlier twins take over their warnings.
  void MoveWarnings(Node& node) {
    const auto twin = twins_.find(node.result());
    if (twin == twins_.end() || !moved_.insert(&node).second) return;
    Node& earlier = *twin->second->node;
    if (WarnsElsewhere(node, earlier)) {
      SourceLocation both = graph_.locations[earlier.location];
      if (both.merged.empty()) both.merged = {earlier.location};
      if (std::ranges::count(both.merged, node.location) == 0) both.merged.push_back(node.location);
      earlier.location = graph_.Locate(both);
      node.is_quiet = true;
    }
    for (const Value* operand : node.operands) {
      if (operand->node != nullptr && operand->node->results.size() == 1)
        MoveWarnings(*operand->node);
    }
  }

  void ReplaceWithEarlier(Node& node, Value* earlier) {
    if (earlier->is_array() && in_snapshots_.contains(node.result())) return;
    if (!factors_.contains(node.result())) replacements_[node.result()] = earlier;
    MoveWarnings(node);
    // The node becomes a copy, which is usually dead or is used only by snapshots and shapes.
    node.Become(Op::kCast, {earlier});
    node.is_repeated = true;
    if (!earlier->is_array()) node.exit = nullptr;
  }

  Graph& graph_;
  Aliases aliases_;
  ValueSet written_;
  absl::flat_hash_set<const Node*> moved_;
  ValueSet factors_;
  ValueSet in_snapshots_;  // The roots that some exit passes to the host.
  // Each write gives a root a new version. All roots that are not private share the key null.
  absl::flat_hash_map<const Value*, int64_t> versions_;
  // For each value, an earlier one that is equal to it, whether or not that replaces it.
  absl::flat_hash_map<const Value*, const Value*> twins_;
  absl::flat_hash_map<const Value*, Value*> replacements_;
  absl::flat_hash_map<Key, std::vector<Node*>> nodes_;
};

}  // namespace

void EliminateCommonSubexpressions(Graph& graph) {
  CommonSubexpressions(graph).Visit(*graph.body());
}

}  // namespace stillframe::ir
