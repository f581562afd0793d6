#include "codegen/passes/lowering/plan_buffers.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"

namespace stillframe::ir {
namespace {

using Buffers = std::vector<Value*>;
using BufferSet = absl::flat_hash_set<const Value*>;

bool IsBuffer(const Value* value) { return value->type.kind == TypeKind::kBuffer; }

class Planner {
 public:
  explicit Planner(Graph& graph) : graph_(graph) {}

  void Run() { Plan(*graph_.body(), {}); }

 private:
  // A reference that an outer region keeps while `across` runs.
  struct Held {
    Value* buffer;
    const Node* across;
  };

  const BufferSet& UsedIn(const Region& region) {
    if (const auto known = used_.find(&region); known != used_.end()) return known->second;
    BufferSet used;
    for (const Node* node : region.nodes) {
      ForEachBufferUsed(*node, [&](const Value* buffer) { used.insert(buffer); });
    }
    return used_[&region] = std::move(used);
  }

  void ForEachBufferUsed(const Node& node, absl::FunctionRef<void(const Value*)> visit) {
    ForEachUse(node, [&](const Value* value) {
      if (IsBuffer(value)) visit(value);
    });
    for (const Region* region : node.regions) std::ranges::for_each(UsedIn(*region), visit);
  }

  void Emit(Region& region, Op op, const Buffers& buffers) {
    for (Value* buffer : buffers) {
      Node* node = graph_.NewNode(op);
      node->operands = {buffer};
      region.Append(node);
    }
  }

  // Removes the buffers for which `keep` is false from `owned`, and returns them.
  static Buffers Take(Buffers& owned, absl::FunctionRef<bool(const Value*)> keep) {
    Buffers taken;
    std::ranges::remove_copy_if(owned, std::back_inserter(taken), keep);
    std::erase_if(owned, std::not_fn(keep));
    return taken;
  }

  // A reference that the jump both passes on and gives up is moved, with no retain or release.
  void Jump(Region& region, const Node& jump, Buffers given_up) {
    Buffers passed;
    for (Value* operand : jump.operands) {
      if (!IsBuffer(operand)) continue;
      if (std::erase(given_up, operand) == 0 && operand->region != graph_.body()) {
        passed.push_back(operand);
      }
    }
    Emit(region, Op::kRetain, passed);
    Emit(region, Op::kRelease, given_up);
  }

  void PlanInside(const Node& node, Buffers moved, const Buffers& kept) {
    const size_t outer_count = held_.size();
    for (Value* buffer : kept) held_.push_back({buffer, &node});
    std::ranges::copy_if(node.regions[0]->parameters, std::back_inserter(moved), IsBuffer);
    Plan(*node.regions[0], std::move(moved));
    held_.resize(outer_count);
  }

  // Every path out of the region must release or pass on the references in `owned`.
  void Plan(Region& region, Buffers owned) {
    const std::vector<Node*> nodes = region.nodes;
    absl::flat_hash_map<const Value*, size_t> end_of_use;
    for (size_t i = 0; i < nodes.size(); ++i) {
      ForEachBufferUsed(*nodes[i], [&](const Value* buffer) { end_of_use[buffer] = i + 1; });
    }
    region.nodes.clear();
    for (size_t i = 0; i < nodes.size(); ++i) {
      Node& node = *nodes[i];
      const auto used_from = [&](size_t first) {
        return [&end_of_use, first](const Value* buffer) { return end_of_use[buffer] > first; };
      };
      if (node.op != Op::kExit) Emit(region, Op::kRelease, Take(owned, used_from(i)));
      if (node.op == Op::kBlock) {
        Buffers moved = Take(owned, used_from(i + 1));
        PlanInside(node, std::move(moved), owned);
      } else if (node.op == Op::kIf) {
        for (Region* branch : node.regions) Plan(*branch, owned);
      } else if (node.op == Op::kLoop) {
        const BufferSet& used = UsedIn(*node.regions[0]);
        Jump(region, node, Take(owned, [&](const Value* buffer) { return used.contains(buffer); }));
        PlanInside(node, {}, owned);
      } else if (node.target != nullptr) {
        for (const Held& held : held_) {
          if (Encloses(node.target->regions[0], held.across->parent)) owned.push_back(held.buffer);
        }
        Jump(region, node, owned);
      }
      region.Append(&node);
      std::ranges::copy_if(node.results, std::back_inserter(owned), IsBuffer);
    }
  }

  Graph& graph_;
  std::vector<Held> held_;
  absl::node_hash_map<const Region*, BufferSet> used_;
};

}  // namespace

void PlanBuffers(Graph& graph) { Planner(graph).Run(); }

}  // namespace stillframe::ir
