#include "codegen/passes/repeated_work.h"

#include <algorithm>
#include <map>

#include "codegen/analysis/aliases.h"
#include "codegen/analysis/counted_loop.h"
#include "codegen/passes/error_sources.h"
#include "codegen/passes/loops/preheader.h"

namespace stillframe::ir {
namespace {

using ValueSet = absl::flat_hash_set<const Value*>;

// What costs less is better computed again inside its user's kernel.
constexpr int kLeastExpensiveCost = 25;

bool IsExpensive(const Node& node) {
  return node.op == Op::kReduce || node.op == Op::kMatmul || node.op == Op::kCallCoreLoop ||
         (node.IsMap() && Info(node.op).cost >= kLeastExpensiveCost);
}

// Another library's loop may have effects.
bool ComputesFromOperands(const Node& node) {
  if (node.op == Op::kCallLoop) return node.attributes[1] == 0;
  return IsExpensive(node) || Info(node.op).op_class <= OpClass::kPure;
}

ValueSet WrittenRoots(const Graph& graph) {
  ValueSet written;
  for (const Node* node : graph.body()->nodes)
    ForEachWrite(*node, [&](const Value* root) { written.insert(root); });
  return written;
}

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
      // BLAS has another routine for a matrix times its own transpose, so the two stay apart.
      if (node->op == Op::kMatmul && node->dot != runtime::DotKind::kNone &&
          node->result()->type.rank() >= 2) {
        for (const Value* factor : node->operands) factors_.insert(RootOf(factor));
      }
      if (node->exit == nullptr) return;
      for (const Value* value : node->exit->snapshot->values) shown_.insert(RootOf(value));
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
    if (node.op == Op::kLoop) ++versions_[nullptr];  // It may be waiting for another thread.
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
    Key key = {static_cast<int64_t>(node.op),
               static_cast<int64_t>(node.dot),
               static_cast<int64_t>(node.sum_order),
               node.is_quiet ? 1 : 0,
               graph_.IsFastMath(node.location) ? 1 : 0,
               std::ssize(node.attributes)};
    key.insert(key.end(), node.attributes.begin(), node.attributes.end());
    for (const Value* operand : node.operands) Describe(operand, key);
    for (const Node* earlier : nodes_[key]) {
      if (earlier->result()->type != result->type || !DominatesEnd(*earlier, node.parent)) continue;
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

  // The node and what it is computed from may now be dropped, so their twins warn in their place.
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
    if (earlier->is_array() && shown_.contains(node.result())) return;
    if (!factors_.contains(node.result())) replacements_[node.result()] = earlier;
    MoveWarnings(node);
    // What is left of it is a copy, which is usually dead or only stands in snapshots and shapes.
    node.op = Op::kCast;
    node.operands = {earlier};
    node.attributes.clear();
    node.dot = runtime::DotKind::kNone;
    node.is_repeated = true;
    if (!earlier->is_array()) node.exit = nullptr;
  }

  Graph& graph_;
  Aliases aliases_;
  ValueSet written_;
  absl::flat_hash_set<const Node*> moved_;
  ValueSet factors_;
  ValueSet shown_;                                       // To the host, at some exit.
  absl::flat_hash_map<const Value*, int64_t> versions_;  // Null has that of all but the private.
  absl::flat_hash_map<const Value*, const Value*> twins_;
  absl::flat_hash_map<const Value*, Value*> replacements_;
  absl::flat_hash_map<Key, std::vector<Node*>> nodes_;
};

class WorkHoister {
 public:
  WorkHoister(Graph& graph, const CountedLoop& counted, const Aliases& aliases,
              const ValueSet& written)
      : graph_(graph), counted_(counted), aliases_(aliases), written_(written) {
    ForEachWrite(*counted.loop, [this](const Value* root) { written_in_loop_.insert(root); });
  }

  void Run() {
    std::vector<Node*> checks;
    for (Node* node : counted_.body()->nodes) {
      // After that, a node may not be reached.
      if (node->op == Op::kBlock && !IsClosed(*node)) break;
      if (!IsInvariant(*node)) continue;
      invariant_.insert(node);
      if (node->op == Op::kCheck) checks.push_back(node);
      if (!IsExpensive(*node)) continue;
      for (const Node* check : std::exchange(checks, {})) Take(*check);
      Take(*node);
    }
    if (!taken_.empty()) Move();
  }

 private:
  bool IsInvariant(const Value* value) const {
    if (counted_.Defines(value) && !invariant_.contains(value->node)) return false;
    return !value->is_array() || std::ranges::none_of(written_in_loop_, [&](const Value* root) {
      return aliases_.MayShare(root, RootOf(value));
    });
  }

  bool IsInvariant(const Node& node) const {
    const auto is_invariant = [this](const Value* value) { return IsInvariant(value); };
    if (!std::ranges::all_of(node.operands, is_invariant)) return false;
    if (node.op == Op::kCheck) return true;
    if (!ComputesFromOperands(node) && node.op != Op::kGetElement) return false;
    const Value* result = node.result();
    return std::ranges::all_of(result->type.shape, is_invariant) &&
           (!result->is_array() || IsView(node.op) ||
            (aliases_.IsPrivate(result) && !written_.contains(result)));
  }

  void Take(const Node& node) {
    if (!invariant_.contains(&node) || !taken_.insert(&node).second) return;
    Values needed = node.operands;
    for (const Value* result : node.results)
      needed.insert(needed.end(), result->type.shape.begin(), result->type.shape.end());
    for (const Value* value : needed) {
      if (value->node != nullptr) Take(*value->node);
    }
  }

  // That of the poll, as it is before the first trip.
  Snapshot* SnapshotOnEntry() {
    const Snapshot& at_head = *counted_.poll->exit->snapshot;
    Snapshot* snapshot = graph_.NewSnapshot(at_head.values);
    snapshot->original = at_head.id;
    for (size_t i = 0; i < counted_.parameters().size(); ++i)
      std::ranges::replace(snapshot->values, counted_.parameters()[i], counted_.loop->operands[i]);
    return snapshot;
  }

  void Move() {
    Preheader before(graph_, counted_);
    Builder& builder = before.builder;
    if (before.iterations() == nullptr) return;
    Snapshot* snapshot = SnapshotOnEntry();
    const auto exit_like = [&](const Exit& original, const Cause& cause) {
      Exit* exit = graph_.NewExit(cause, snapshot, original.location);
      exit->original = original.original >= 0 ? original.original : original.id;
      return exit;
    };
    builder.Check(builder.Less(builder.Int(0), before.iterations()),
                  exit_like(*counted_.poll->exit, Reason::kLoopNeverRuns));
    std::vector<Node*> kept;
    for (Node* node : counted_.body()->nodes) {
      if (!taken_.contains(node)) {
        kept.push_back(node);
        continue;
      }
      if (const Exit* in_loop = node->exit) {
        node->exit = exit_like(*in_loop, in_loop->cause);
        node->exit->kind = in_loop->kind;
      }
      builder.region()->Append(node);
    }
    counted_.body()->SetNodes(kept);
  }

  Graph& graph_;
  const CountedLoop& counted_;
  const Aliases& aliases_;
  const ValueSet& written_;
  ValueSet written_in_loop_;
  absl::flat_hash_set<const Node*> invariant_;
  absl::flat_hash_set<const Node*> taken_;
};

}  // namespace

void EliminateCommonSubexpressions(Graph& graph) {
  CommonSubexpressions(graph).Visit(*graph.body());
}

void HoistLoopInvariants(Graph& graph) {
  const Aliases aliases(graph);
  const ValueSet written = WrittenRoots(graph);
  std::vector<Node*> loops;
  Walk(*graph.body(), [&](Node* node) {
    if (node->op == Op::kLoop) loops.push_back(node);
  });
  for (Node* loop : loops) {
    const std::optional<CountedLoop> counted = CountedLoop::Of(loop);
    if (counted.has_value() && counted->poll != nullptr && !counted->poll->attributes.empty())
      WorkHoister(graph, *counted, aliases, written).Run();
  }
}

}  // namespace stillframe::ir
