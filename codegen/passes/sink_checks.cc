#include "codegen/passes/sink_checks.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace stillframe::ir {
namespace {

using UseCounts = absl::flat_hash_map<const Value*, int>;

// Whether the check may move past the node. A failed check goes back to its snapshot, which
// discards the work of such a node.
bool CanPass(const Node& node, const Node& check) {
  return node.exit != nullptr
             ? node.exit->snapshot == check.exit->snapshot &&
                   (node.IsMap() || node.op == Op::kReduce || node.op == Op::kCheck)
             : IsPure(node.op);
}

void SinkIn(Region& region, const UseCounts& uses) {
  std::vector<Node*> nodes = region.nodes;
  for (auto place = nodes.end(); place != nodes.begin();) {
    const Node& check = **--place;
    for (Region* inner : check.regions) SinkIn(*inner, uses);
    if (check.op != Op::kCheck || !check.Get<CheckAttributes>().can_wait) continue;
    // The chain of nodes just before the check moves too, if it only computes the condition.
    auto first = place;
    while (first != nodes.begin() && first[-1]->results.size() == 1 &&
           first[-1]->result() == (*first)->operands.front() && uses.at(first[-1]->result()) == 1 &&
           !first[-1]->operands.empty() && CanPass(*first[-1], check))
      --first;
    std::rotate(first, place + 1, std::find_if_not(place + 1, nodes.end(), [&](const Node* node) {
                  return CanPass(*node, check);
                }));
    place = first;
  }
  region.SetNodes(nodes);
}

}  // namespace

void SinkChecks(Graph& graph) {
  bool has_any = false;
  Walk(*graph.body(), [&](const Node* node) {
    has_any |= node->op == Op::kCheck && node->Get<CheckAttributes>().can_wait;
  });
  if (!has_any) return;
  UseCounts uses;
  Walk(*graph.body(),
       [&](const Node* node) { ForEachUse(*node, [&](const Value* value) { ++uses[value]; }); });
  SinkIn(*graph.body(), uses);
}

}  // namespace stillframe::ir
