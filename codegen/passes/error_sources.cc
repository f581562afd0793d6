#include "codegen/passes/error_sources.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "codegen/ir/arrays.h"
#include "codegen/passes/dead_code.h"

namespace stillframe::ir {
namespace {

// Whether the view broadcasts its source along an axis whose length may be zero.
bool MayBroadcastToNothing(const Node& view) {
  return std::ranges::any_of(ViewMap::Of(view).axes, [&](const ViewMap::Axis& axis) {
    return axis.source_axis == ViewMap::kNewAxis &&
           (!axis.extent->is_constant() || axis.extent->Is(0)) &&
           std::ranges::count(view.operands[0]->type.shape, axis.extent) == 0;
  });
}

// Whether the view keeps enough of each axis of its source. `is_enough` compares the length that
// the view takes with the whole length.
bool KeepsEachAxis(const Node& view,
                   absl::FunctionRef<bool(const Value* taken, const Value* whole)> is_enough) {
  if (MayBroadcastToNothing(view)) return false;
  const ViewMap map = ViewMap::Of(view);
  const Values& shape = view.operands[0]->type.shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const auto keeps = [&](const ViewMap::Axis& own) {
      return own.source_axis == axis && is_enough(own.extent, shape[axis]);
    };
    if (!shape[axis]->Is(1) && std::ranges::none_of(map.axes, keeps)) return false;
  }
  return true;
}

bool CoversItsSource(const Node& view) { return KeepsEachAxis(view, std::equal_to()); }

// Whether the view may take only a row or a few elements, which no slice of a stencil does.
bool IsNarrow(const Node& view) {
  return !KeepsEachAxis(view, [](const Value* taken, const Value* whole) {
    return !taken->is_constant() || (whole->is_constant() && 2 * taken->bits >= whole->bits);
  });
}

// The slices that lie between a map and a use of it that is computed in full.
using Slices = std::vector<const Node*>;

// How much of a map's result would be computed if it were fused wherever it can be.
struct Coverage {
  bool is_whole = false;
  std::vector<Slices> parts;  // At most two different ones are recorded.

  void AddPart(Slices slices) {
    is_whole |= slices.empty();
    if (parts.size() < 2 && std::ranges::count(parts, slices) == 0)
      parts.push_back(std::move(slices));
  }
};

class CoverageFinder {
 public:
  explicit CoverageFinder(const Graph& graph) {
    Walk(*graph.body(), [this](Node* node) {
      ForEachUse(*node, [&](const Value* value) {
        if (value->is_array()) users_[value].push_back(node);
      });
      if (node->IsMap()) maps_.push_back(node);
    });
  }

  void RequirePartlyUsed() {
    for (Node* map : std::views::reverse(maps_)) {
      Coverage coverage = {.is_whole = map->is_required};
      AddUses(*map, map->result(), {}, coverage);
      if (!coverage.is_whole && IsErrorSource(*map)) {
        const bool is_plain =
            map->op == Op::kAdd || map->op == Op::kSubtract || map->op == Op::kMultiply;
        if (is_plain && coverage.parts.size() > 1) {
          map->is_partly_used = true;
        } else {
          coverage.is_whole = map->is_required = true;
        }
      }
      coverages_[map] = coverage;
    }
  }

 private:
  void AddUses(const Node& map, const Value* value, const Slices& slices,
               Coverage& coverage) const {
    const auto users = users_.find(value);
    if (users == users_.end()) return;
    for (const Node* user : users->second) {
      if (user->op == Op::kView) {
        Slices longer = slices;
        if (!CoversItsSource(*user)) longer.push_back(user);
        AddUses(map, user->result(), longer, coverage);
        continue;
      }
      const bool may_absorb = user->IsMap() || user->op == Op::kReduce || user->op == Op::kAssign;
      if (!may_absorb || user->exit->snapshot != map.exit->snapshot) {
        coverage.is_whole = true;
        continue;
      }
      // A user inside a branch may never run.
      if (user->parent != map.parent) continue;
      if (std::ranges::any_of(slices, [](const Node* view) { return IsNarrow(*view); })) continue;
      if (!user->IsMap() || coverages_.at(user).is_whole) {
        coverage.AddPart(slices);
        continue;
      }
      for (Slices further : coverages_.at(user).parts) {
        further.insert(further.end(), slices.begin(), slices.end());
        coverage.AddPart(std::move(further));
      }
    }
  }

  std::vector<Node*> maps_;
  absl::flat_hash_map<const Value*, std::vector<const Node*>> users_;
  absl::flat_hash_map<const Node*, Coverage> coverages_;
};

}  // namespace

bool IsErrorSource(const Node& node) {
  if (node.is_quiet || node.is_repeated) return false;
  if (node.IsMap())
    return PossibleErrors(node.op, node.operands.back()->dtype(), node.result()->dtype()) != 0;
  if (node.op == Op::kReduce) {
    const DType dtype = node.result()->dtype();
    return PossibleErrors(node.Get<ReduceAttributes>().combine, dtype, dtype) != 0;
  }
  return (node.op == Op::kMatmul || node.op == Op::kCallCoreLoop) &&
         IsInexact(node.result()->dtype());
}

void RequireErrorSources(Graph& graph) {
  if (!graph.gives_warnings) return RemoveDeadCode(graph);
  RemoveDeadCodeUnless(graph, IsErrorSource);
  // The NPU has no checked kernels that could tell one step's errors from another's.
  if (graph.is_for_npu) {
    Walk(*graph.body(),
         [](Node* node) { node->is_required |= node->IsMap() && IsErrorSource(*node); });
  }
  CoverageFinder(graph).RequirePartlyUsed();
}

void NumberErrorSources(Graph& graph) {
  int position = 0;
  Walk(*graph.body(), [&](Node* node) {
    node->position = ++position;
    if (node->site >= 0) graph.error_sites[node->site].sources[0].position = position;
  });
}

}  // namespace stillframe::ir
