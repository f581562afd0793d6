#include "codegen/serialize/written.h"

#include "codegen/ir/editing.h"

namespace stillframe::serialize {

absl::flat_hash_set<const ir::Value*> WrittenArrays(const ir::Region& body) {
  absl::flat_hash_map<const ir::Value*, std::vector<const ir::Value*>> sources;
  std::vector<const ir::Value*> pending;
  Walk(body, [&](const ir::Node* node) {
    if (node->op == ir::Op::kAssign || node->op == ir::Op::kSetElement)
      pending.push_back(node->operands[0]);
    if (IsView(node->op)) sources[node->result()].push_back(node->operands[0]);
    const ir::Node* label = node->op == ir::Op::kLoop ? node : node->target;
    for (size_t i = 0; label != nullptr && i < node->operands.size(); ++i)
      sources[Received(*label)[i]].push_back(node->operands[i]);
  });
  absl::flat_hash_set<const ir::Value*> written;
  while (!pending.empty()) {
    const ir::Value* array = pending.back();
    pending.pop_back();
    if (written.insert(array).second)
      std::ranges::copy(sources[array], std::back_inserter(pending));
  }
  return written;
}

}  // namespace stillframe::serialize
