#include "codegen/passes/fusion.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/hash/hash.h"
#include "codegen/graph/arrays.h"

namespace stillframe::ir {
namespace {

// In the units of the op table: what may be spent on computing an element again, rather than
// writing it to memory and reading it back.
constexpr int kRecomputeBudget = 80;
constexpr int kCheapCost = 24;
// A broadcast element is computed again for each copy of it, so it has to be nearly free.
constexpr int kBroadcastBudget = 6;
constexpr int kLoadCost = 1;
// Building a kernel recurses along a chain, and LLVM's time grows faster than a block's length.
constexpr int kLongestChain = 1000;

// The places where a value is needed. Two uses count once if they are in one kernel and reach it
// through the same views.
struct Demand {
  absl::flat_hash_set<size_t> places;
  bool broadcast = false;
  int depth = 1;  // Of fused maps from here to a kernel's root.
};

bool Broadcasts(const Node& view) {
  return std::ranges::any_of(ViewMap::Of(view).axes, [](const ViewMap::Axis& axis) {
    return axis.source_axis == ViewMap::kNewAxis && !axis.extent->Is(1);
  });
}

class Fuser {
 public:
  void Run(Graph& graph) {
    std::vector<Node*> maps;
    Walk(*graph.body(), [&](Node* node) {
      ForEachUse(*node, [&](Value* value) {
        if (value->is_array()) users_[value].push_back(node);
      });
      if (!node->IsMap()) return;
      maps.push_back(node);
      NoteCost(*node);
    });
    for (Node* map : std::views::reverse(maps)) {
      Demand demand;
      map->fused = Collect(*map, map->result(), 0, false, demand) && Pays(*map, demand);
      if (map->fused) demands_[map] = std::move(demand);
    }
  }

 private:
  // The cost of an element if everything that it is made from were fused too.
  void NoteCost(const Node& map) {
    int cost = Info(map.op).cost;
    for (const Value* operand : map.operands) {
      if (!operand->is_array()) continue;
      const Node* source = operand->node;
      while (source != nullptr && source->op == Op::kView) source = source->operands[0]->node;
      const auto known = costs_.find(source);
      cost += known != costs_.end() ? known->second : kLoadCost;
    }
    costs_[&map] = std::min(cost, kCheapCost + 1);
  }

  bool Pays(const Node& map, const Demand& demand) const {
    const int cost = costs_.at(&map);
    if (demand.depth > kLongestChain || (demand.broadcast && cost > kBroadcastBudget)) return false;
    const auto repeats = static_cast<int>(demand.places.size()) - 1;
    return repeats == 0 || (cost <= kCheapCost && cost * repeats <= kRecomputeBudget);
  }

  // A map may be put off only as far as its snapshot holds. Nothing has been written until then, so
  // its operands are unchanged; no loop has begun; and no exit needs its result, since the host
  // would go back to before it.
  static bool CanAbsorb(const Node& user, const Value* value, const Node& map) {
    if (user.op == Op::kGather && user.operands[0] == value) return false;
    const bool reads_elements = user.IsMap() || user.op == Op::kReduce ||
                                (user.op == Op::kAssign && user.operands[0] != value);
    return reads_elements && user.exit->snapshot == map.exit->snapshot;
  }

  // Returns false if some use needs the array in memory.
  bool Collect(const Node& map, const Value* value, size_t views, bool broadcast, Demand& demand) {
    for (const Node* user : users_[value]) {
      if (user->op == Op::kView) {
        const size_t path = absl::HashOf(views, user);
        if (!Collect(map, user->result(), path, broadcast || Broadcasts(*user), demand)) {
          return false;
        }
        continue;
      }
      if (!CanAbsorb(*user, value, map)) return false;
      demand.broadcast |= broadcast;
      if (!user->fused) {
        demand.places.insert(absl::HashOf(views, user));
        continue;
      }
      const Demand& further = demands_.at(user);
      demand.broadcast |= further.broadcast;
      demand.depth = std::max(demand.depth, further.depth + 1);
      for (const size_t place : further.places) {
        demand.places.insert(views == 0 ? place : absl::HashOf(views, place));
      }
    }
    return true;
  }

  absl::node_hash_map<const Value*, std::vector<const Node*>> users_;
  absl::flat_hash_map<const Node*, int> costs_;
  absl::flat_hash_map<const Node*, Demand> demands_;
};

}  // namespace

void Fuse(Graph& graph) { Fuser().Run(graph); }

}  // namespace stillframe::ir
