#include "codegen/passes/fusion.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/hash/hash.h"
#include "codegen/ir/arrays.h"
#include "codegen/passes/npu/placement.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

// The places where a value is needed. Two uses count once if they are in one kernel and reach it
// through the same views.
struct Demand {
  absl::flat_hash_set<size_t> places;
  bool broadcast = false;
  int depth = 1;               // The longest chain of fused maps from here to a kernel's root.
  const Node* root = nullptr;  // The root of one of the kernels that need the value.
  bool is_reduced = false;     // One of those kernels reduces it.
};

bool Broadcasts(const Node& view) {
  return std::ranges::any_of(ViewMap::Of(view).axes, [](const ViewMap::Axis& axis) {
    return axis.source_axis == ViewMap::kNewAxis && !axis.extent->Is(1);
  });
}

// On the NPU, such a reduction can be fused into its user, as a product into its requantisation.
bool ReducesIntegersToArray(const Node& node) {
  return node.op == Op::kReduce && node.result()->is_array() &&
         !IsInexact(node.result()->dtype()) &&
         (node.Get<ReduceAttributes>().axes & ~node.operands[0]->type.UnitAxes()) != 0;
}

class Fuser {
 public:
  void Run(Graph& graph) {
    is_for_npu_ = graph.is_for_npu;
    std::vector<Node*> maps;
    Walk(*graph.body(), [&](Node* node) {
      ForEachUse(*node, [&](Value* value) {
        if (value->is_array()) users_[value].push_back(node);
      });
      if (node->IsMap()) NoteCost(*node);
      const bool may_go_on = is_for_npu_ && ReducesIntegersToArray(*node);
      if (may_go_on) costs_[node] = tuning::kMostCostToRecompute + 1;
      if (node->IsMap() || may_go_on) maps.push_back(node);
    });
    for (Node* map : std::views::reverse(maps)) {
      Demand demand;
      map->fused =
          !map->is_required && Collect(*map, map->result(), 0, false, demand) && Pays(*map, demand);
      if (map->fused && map->op == Op::kReduce) map->fused = reducing_.insert(demand.root).second;
      if (map->fused) demands_[map] = std::move(demand);
    }
  }

 private:
  // Records the cost of one element, supposing that everything it is made from is fused too.
  void NoteCost(const Node& map) {
    int cost = Info(map.op).cost;
    for (const Value* operand : map.operands) {
      if (!operand->is_array()) continue;
      const Node* source = operand->node;
      while (source != nullptr && source->op == Op::kView) source = source->operands[0]->node;
      const auto known = costs_.find(source);
      cost += known != costs_.end() ? known->second : tuning::kLoadCost;
    }
    // A widening cast always fuses. If its operand is expensive, that operand is stored instead.
    if (is_for_npu_ && Widens(map))
      cost = cost > tuning::kMostCostToRecompute ? tuning::kLoadCost : cost - 1;
    costs_[&map] = std::min(cost, tuning::kMostCostToRecompute + 1);
  }

  bool Pays(const Node& map, const Demand& demand) const {
    if (map.op == Op::kReduce)
      return demand.places.size() == 1 && !demand.broadcast && !demand.is_reduced;
    // On the NPU, a widening cast fuses so that what is stored stays narrow. A broadcast factor of
    // a product does not, so that the kernel reads it as a plain element.
    if (is_for_npu_ && Widens(map) && demand.depth <= tuning::kLongestFusedChain) return true;
    if (is_for_npu_ && demand.broadcast && demand.is_reduced) return false;
    const int cost = costs_.at(&map);
    if (demand.depth > tuning::kLongestFusedChain ||
        (demand.broadcast && cost > tuning::kBroadcastBudget))
      return false;
    const auto repeats = static_cast<int>(demand.places.size()) - 1;
    return repeats == 0 ||
           (cost <= tuning::kMostCostToRecompute && cost * repeats <= tuning::kRecomputeBudget);
  }

  // A map can be delayed only to a user with the same snapshot. Nothing is written between the two,
  // so the map's operands are unchanged. No loop begins between them either, and no exit needs the
  // map's result, since the host would resume from before it.
  bool CanAbsorb(const Node& user, const Value* value, const Node& map) const {
    if (user.op == Op::kGather && user.operands[0] == value) return false;
    const bool reads_elements = user.IsMap() || user.op == Op::kReduce ||
                                (user.op == Op::kAssign && user.operands[0] != value);
    return reads_elements && user.exit->snapshot == map.exit->snapshot &&
           (!is_for_npu_ || MayShareUnit(map, user));
  }

  bool MayShareUnit(const Node& map, const Node& user) const {
    const Unit unit = LikelyUnit(map);
    if (unit != Unit::kVector || map.op == Op::kReduce)
      return unit == LikelyUnit(user) &&
             (!user.fused || unit == LikelyUnit(*demands_.at(&user).root));
    return Widens(map) || costs_.at(&map) <= tuning::kBroadcastBudget ||
           LikelyUnit(user.fused ? *demands_.at(&user).root : user) == Unit::kVector;
  }

  // Adds the uses of `value` to `demand`. Returns false if some use needs the array in memory.
  bool Collect(const Node& map, const Value* value, size_t views, bool broadcast, Demand& demand) {
    // A fused reduction adds its axes to the nest's.
    if (map.op == Op::kReduce && value->type.rank() + map.operands[0]->type.rank() > kMaxRank)
      return false;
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
      demand.is_reduced |= user->op == Op::kReduce;
      if (!user->fused) {
        demand.root = user;
        demand.places.insert(absl::HashOf(views, user));
        continue;
      }
      const Demand& further = demands_.at(user);
      demand.root = further.root;
      demand.broadcast |= further.broadcast;
      demand.is_reduced |= further.is_reduced;
      demand.depth = std::max(demand.depth, further.depth + 1);
      for (const size_t place : further.places) {
        demand.places.insert(views == 0 ? place : absl::HashOf(views, place));
      }
    }
    return true;
  }

  bool is_for_npu_ = false;
  absl::flat_hash_set<const Node*> reducing_;  // The roots that have a fused reduction.
  absl::node_hash_map<const Value*, std::vector<const Node*>> users_;
  absl::flat_hash_map<const Node*, int> costs_;
  absl::flat_hash_map<const Node*, Demand> demands_;
};

}  // namespace

void Fuse(Graph& graph) {
  Fuser().Run(graph);
  Walk(*graph.body(),
       [&](const Node* node) { graph.may_miss_errors |= node->is_partly_used && node->fused; });
}

}  // namespace stillframe::ir
