#include "codegen/passes/loops/licm.h"

#include <algorithm>

#include "codegen/analysis/aliases.h"
#include "codegen/analysis/counted_loop.h"
#include "codegen/analysis/expensive_work.h"
#include "codegen/passes/loops/preheader.h"

namespace stillframe::ir {
namespace {

class InvariantHoister {
 public:
  InvariantHoister(Graph& graph, const CountedLoop& counted, const Aliases& aliases,
                   const ValueSet& written)
      : graph_(graph), counted_(counted), aliases_(aliases), written_(written) {
    ForEachWrite(*counted.loop, [this](const Value* root) { written_in_loop_.insert(root); });
  }

  void Run() {
    std::vector<Node*> checks;
    for (Node* node : counted_.body()->nodes) {
      // The nodes after a block that can be jumped out of may not be reached.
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

  // The poll's snapshot, with the values that it has before the first iteration.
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
    if (graph_.gives_warnings && !graph_.is_for_npu)
      builder.Append(Op::kCheckNoWarning, {})->exit =
          exit_like(*counted_.poll->exit, Reason::kHoistedWorkWarns);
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

void HoistLoopInvariants(Graph& graph) {
  const Aliases aliases(graph);
  const ValueSet written = WrittenRoots(graph);
  std::vector<Node*> loops;
  Walk(*graph.body(), [&](Node* node) {
    if (node->op == Op::kLoop) loops.push_back(node);
  });
  for (Node* loop : loops) {
    const std::optional<CountedLoop> counted = CountedLoop::Of(loop);
    if (counted.has_value() && counted->poll != nullptr &&
        counted->poll->Get<PollAttributes>().may_speculate)
      InvariantHoister(graph, *counted, aliases, written).Run();
  }
}

}  // namespace stillframe::ir
