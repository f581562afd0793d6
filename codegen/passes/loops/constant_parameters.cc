#include "codegen/passes/loops/constant_parameters.h"

#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "codegen/analysis/counted_loop.h"
#include "codegen/ir/editing.h"

namespace stillframe::ir {
namespace {

class Replacer {
 public:
  void Run(Graph& graph) {
    Walk(*graph.body(), [this](Node* node) { Survey(*node); });
    while (!sizes_to_trace_.empty()) {
      const Value* size = sizes_to_trace_.back();
      sizes_to_trace_.pop_back();
      if (sizes_.insert(size).second && size->node != nullptr && !size->is_array())
        sizes_to_trace_.insert(sizes_to_trace_.end(), size->node->operands.begin(),
                               size->node->operands.end());
    }
    for (bool changed = true; std::exchange(changed, false);) {
      for (const auto& [value, label] : std::views::reverse(joins_))
        changed |= TryToReplace(value, *label);
    }
    if (replacements_.empty()) return;
    Walk(*graph.body(), [this](Node* node) {
      for (Value*& operand : node->operands) operand = Resolve(operand);
    });
    for (Snapshot& snapshot : graph.snapshots) {
      for (Value*& value : snapshot.values) value = Resolve(value);
    }
  }

 private:
  void Survey(const Node& node) {
    const bool is_label = node.op == Op::kLoop || node.op == Op::kBlock;
    for (Value* value : is_label ? Received(node) : node.results) {
      sizes_to_trace_.insert(sizes_to_trace_.end(), value->type.shape.begin(),
                             value->type.shape.end());
      if (is_label && !value->is_array()) joins_.emplace_back(value, &node);
    }
    if (node.op == Op::kView)
      sizes_to_trace_.insert(sizes_to_trace_.end(),
                             node.operands.end() - node.result()->type.rank(), node.operands.end());
    const Node* label = node.op == Op::kLoop ? &node : node.target;
    for (size_t i = 0; label != nullptr && i < node.operands.size(); ++i)
      sources_[Received(*label)[i]].push_back(node.operands[i]);
  }

  Value* Resolve(Value* value) const {
    for (auto next = replacements_.find(value); next != replacements_.end();
         next = replacements_.find(value))
      value = next->second;
    return value;
  }

  bool TryToReplace(const Value* value, const Node& label) {
    // A size or a step is left alone. If it folded to a constant, it could contradict the layout in
    // its array's type.
    if (replacements_.contains(value) || sizes_.contains(value)) return false;
    Value* only = nullptr;
    for (Value* source : sources_[value]) {
      source = Resolve(source);
      if (source == value) continue;
      if (only != nullptr && only != source) return false;
      only = source;
    }
    if (only == nullptr ||
        (!only->is_constant() && Encloses(label.regions[0], DefiningRegion(only))))
      return false;
    replacements_[value] = only;
    return true;
  }

  std::vector<std::pair<const Value*, const Node*>> joins_;
  absl::flat_hash_map<const Value*, std::vector<Value*>> sources_;
  absl::flat_hash_map<const Value*, Value*> replacements_;
  std::vector<const Value*> sizes_to_trace_;
  absl::flat_hash_set<const Value*> sizes_;
};

}  // namespace

void ReplaceConstantParameters(Graph& graph) { Replacer().Run(graph); }

}  // namespace stillframe::ir
