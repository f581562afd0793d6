#include "codegen/passes/lowering/merge_reports.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

using Reports = std::vector<Node*>;

// The operands that cannot be infinite or NaN if the result is finite.
Values CarriedOperands(const Node& report) {
  switch (report.Get<ReportResultAttributes>().op) {
    case Op::kAdd:
    case Op::kSubtract:
    case Op::kMultiply:
      return {report.operands[0], report.operands[1]};
    case Op::kDivide:
    case Op::kSqrt:
      return {report.operands[0]};
    default:
      return {};
  }
}

void AppendTested(Graph& graph, Region& region, const Reports& reports) {
  const auto append = [&](Region* to, Op op, Values operands) {
    Node* node = graph.NewNode(op);
    node->operands = std::move(operands);
    node->location = reports.back()->location;
    to->Append(node);
    return node;
  };
  Node* test = append(&region, Op::kIsFinite, {reports.back()->operands[2]});
  Node* block = append(&region, Op::kBlock, {});
  Node* branch =
      append(graph.NewRegion(block), Op::kIf, {graph.AddResult(test, Type::Scalar(DType::kBool))});
  branch->attributes = IfAttributes{.is_else_rare = true};
  append(graph.NewRegion(branch), Op::kBreak, {})->target = block;
  Region* rare = graph.NewRegion(branch);
  for (Node* report : reports) rare->Append(report);
  append(rare, Op::kBreak, {})->target = block;
}

// A report may be delayed past any node that exits to the report's own snapshot, since the
// interpreter then repeats the operation and warns by itself.
void MergeIn(Graph& graph, Region& region) {
  absl::flat_hash_map<const Node*, Reports> chains;  // The key is each chain's last report.
  absl::flat_hash_map<const Value*, Node*> open;     // The reports that may still be delayed.
  for (Node* node : region.nodes) {
    for (Region* inner : node->regions) MergeIn(graph, *inner);
    if (!node->regions.empty()) open.clear();
    if (node->op != Op::kReportResult) continue;
    Reports chain;
    for (const Value* operand : CarriedOperands(*node)) {
      const auto earlier = open.extract(operand);
      if (!earlier || earlier.mapped()->exit->snapshot != node->exit->snapshot) continue;
      Reports& absorbed = chains[earlier.mapped()];
      if (chain.size() + absorbed.size() >= tuning::kMostMergedReports) continue;
      std::ranges::copy(std::exchange(absorbed, {}), std::back_inserter(chain));
    }
    chain.push_back(node);
    chains[node] = std::move(chain);
    open[node->operands[2]] = node;
  }
  for (Node* node : std::exchange(region.nodes, {})) {
    const auto chain = chains.find(node);
    if (chain == chains.end() || chain->second.size() == 1) {
      region.Append(node);
    } else if (!chain->second.empty()) {
      AppendTested(graph, region, chain->second);
    }
  }
}

}  // namespace

void MergeReports(Graph& graph) { MergeIn(graph, *graph.body()); }

}  // namespace stillframe::ir
