#include "codegen/transforms/autodiff/activity.h"

#include <algorithm>

#include "codegen/ir/arrays.h"
#include "codegen/ir/editing.h"
#include "codegen/transforms/autodiff/partials.h"

namespace stillframe::ir {
namespace {

bool Writes(const Node& node) { return node.op == Op::kAssign || node.op == Op::kSetElement; }

const Node* LabelOf(const Node& node) { return node.op == Op::kLoop ? &node : node.target; }

// A step that is chosen at run time is 0 where an axis turns out to be broadcast.
bool HasWindows(const Node& view) {
  if (view.op != Op::kView) return view.op == Op::kRestride;
  return std::ranges::any_of(ViewMap::Of(view).axes, [](const ViewMap::Axis& axis) {
    return !axis.step->is_constant() && axis.step->range.low == 0;
  });
}

}  // namespace

Activity::Activity(const Span& span, const Values& leaves, Value* result)
    : leaves_(leaves.begin(), leaves.end()) {
  const std::vector<Node*> nodes = span.nodes();
  for (const Node* node : nodes) {
    for (const Region* region : node->regions) {
      Walk(*region, [this](const Node* inner) {
        if (inner->op == Op::kContinue) repeating_.insert(inner->target);
      });
    }
  }
  for (Value* leaf : leaves) {
    if (leaf->is_array()) mentions_.emplace_back(leaf, 0);
  }
  Survey(nodes, 0, -1);
  for (const auto& [array, segment] : mentions_) {
    Family& family = families_[Find(array)];
    if (family.segment < 0) array_families_.push_back(&family);
    Value* root = RootOf(array);
    const bool is_received =
        root->node != nullptr ? root->node->op == Op::kBlock : root->region->parent != nullptr;
    family.is_joined |= is_received && !IsOutside(root);
    family.has_windows |= array != root && HasWindows(*array->node);
    family.is_confined &= (family.segment < 0 || family.segment == segment) && !family.is_joined &&
                          (array == root || array->node->op != Op::kRestride);
    family.segment = segment;
    if (std::ranges::count(family.roots, root) == 0) family.roots.push_back(root);
  }
  for (const Node* write : writes_) {
    Family& family = families_[Find(write->operands[0])];
    family.last_write = places_[write].number;
    family.writes.push_back(write);
  }
  for (const Value* leaf : leaves) Propagate(leaf, true, &Family::is_varied);
  Propagate(result, false, &Family::is_useful);
  for (const auto& [node, place] : places_) RefuseReinterpretation(*node);
  for (const Node* node : nodes) MarkActive(*node);
}

// Viewing a float's bits as integers would silently lose its derivative. Other integers that come
// from floats, such as indices, are step functions whose derivative really is zero.
void Activity::RefuseReinterpretation(const Node& node) const {
  if (node.op != Op::kHost || std::ranges::none_of(node.operands, [this](const Value* operand) {
        return FamilyOf(operand).is_varied;
      }))
    return;
  if (node.Get<HostAttributes>().exposes_bits) {
    throw NoDerivative{node.location, Reason::kGradientReinterpretsBits};
  }
}

// Numbers the nodes and assigns them to segments. The straight-line parts of the span's own region
// are all segment 0, since each has run whenever a later one has.
void Activity::Survey(const std::vector<Node*>& nodes, int segment, int outermost_loop) {
  for (Node* node : nodes) {
    const auto number = static_cast<int>(places_.size());
    places_[node] = {number, outermost_loop >= 0 ? outermost_loop : number};
    Note(*node, segment);
    for (const Region* region : node->regions)
      Survey(region->nodes, ++segment_count_,
             repeating_.contains(node) ? places_[node].loop : outermost_loop);
    if (node->op == Op::kBlock && segment != 0) segment = ++segment_count_;
  }
}

void Activity::Note(Node& node, int segment) {
  const auto unite = [this](const Value* first, const Value* second) {
    if (Find(first) != Find(second)) parents_[Find(first)] = Find(second);
  };
  for (const Values* values : {&node.operands, &node.results}) {
    for (Value* value : *values) {
      if (!value->is_array()) continue;
      mentions_.emplace_back(value, segment);
      unite(value, RootOf(value));
    }
  }
  for (const Value* operand : node.operands) ++uses_[operand];
  if (Writes(node)) writes_.push_back(&node);
  if (const Node* label = LabelOf(node)) {
    for (size_t i = 0; i < node.operands.size(); ++i) {
      Value* received = Received(*label)[i];
      if (received->is_array()) {
        mentions_.emplace_back(received, segment);
        unite(node.operands[i], received);
      } else if (IsInexact(received->dtype())) {
        flows_.emplace_back(node.operands[i], received);
      }
    }
  } else if (!IsView(node.op) && !CutsGradient(node)) {
    Connect(node);
  }
}

void Activity::Connect(const Node& node) {
  std::vector<const Value*> targets(node.results.begin(), node.results.end());
  if (Writes(node)) targets = {node.operands[0]};
  if (node.op == Op::kHost) {
    for (const Value* result : node.results) flows_.emplace_back(&objects_, result);
    const bool gives_numbers = std::ranges::any_of(node.results, [](const Value* result) {
      return result->is_array() || result->dtype() != DType::kInt64;
    });
    if (!gives_numbers) targets = {&objects_};
  }
  for (const Value* operand : node.operands) {
    for (const Value* target : targets) flows_.emplace_back(operand, target);
  }
}

const Value* Activity::Find(const Value* value) const {
  const auto parent = parents_.find(value);
  if (parent == parents_.end()) return value;
  const Value* root = Find(parent->second);
  return parents_[value] = root;
}

void Activity::Propagate(const Value* start, bool forwards, bool Family::* flag) {
  absl::flat_hash_map<const Value*, std::vector<const Value*>> next;
  for (const auto& [from, to] : flows_)
    next[Find(forwards ? from : to)].push_back(forwards ? to : from);
  for (std::vector pending = {start}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    const bool carries = value == &objects_ || (IsInexact(value->dtype()) && !value->is_constant());
    if (!carries || std::exchange(families_[Find(value)].*flag, true)) continue;
    std::ranges::copy(next[Find(value)], std::back_inserter(pending));
  }
}

bool Activity::MarkActive(const Node& node) {
  const auto is_active = [this](const Value* value) { return IsActive(value); };
  bool found = Writes(node) ? IsActive(node.operands[0])
                            : !IsView(node.op) && node.op != Op::kBlock &&
                                  std::ranges::any_of(node.results, is_active);
  if (const Node* label = LabelOf(node)) {
    for (const Value* received : Received(*label))
      found |= !received->is_array() && IsActive(received);
  }
  for (const Region* region : node.regions) {
    for (const Node* inner : region->nodes) found |= MarkActive(*inner);
  }
  if (found) active_nodes_.insert(&node);
  return found;
}

const Activity::Family& Activity::FamilyOf(const Value* value) const {
  static const auto* const kUnknown = new Family;
  const auto found = families_.find(Find(value));
  return found != families_.end() ? found->second : *kUnknown;
}

bool Activity::IsOutside(const Value* value) const {
  return !places_.contains(value->node != nullptr ? value->node : value->region->parent);
}

Value* Activity::RootOf(Value* array) const {
  // A `kRestride` from before the span counts as a root. Its strides refer to the original memory,
  // so it could not be rebuilt on a copy.
  while (!IsLeaf(array) && array->node != nullptr && IsView(array->node->op) &&
         (array->node->op != Op::kRestride || !IsOutside(array)))
    array = array->node->operands[0];
  return array;
}

bool Activity::MayOverlapItself(Value* array) const {
  for (const Value* root = RootOf(array); array != root; array = array->node->operands[0]) {
    if (HasWindows(*array->node)) return true;
  }
  return FamilyOf(array).is_joined && FamilyOf(array).has_windows;
}

bool Activity::MayChangeAfter(const Value* array, const Node& node) const {
  const Family& family = FamilyOf(array);
  // An array that the host returns may be a view of any other, so every write counts.
  const bool is_hosts = std::ranges::any_of(family.roots, [this](const Value* root) {
    return root->node != nullptr && root->node->op == Op::kHost && !IsOutside(root);
  });
  const int last_write =
      is_hosts && !writes_.empty() ? places_.at(writes_.back()).number : family.last_write;
  return last_write >= places_.at(&node).loop;
}

bool Activity::MayChangeAfterUse(const Node& copy) const {
  const Family& made = FamilyOf(copy.result());
  int last_use = places_.at(&copy).number;
  for (const auto& [node, place] : places_) {
    if (std::ranges::any_of(node->operands,
                            [&](const Value* operand) { return &FamilyOf(operand) == &made; }))
      last_use = std::max(last_use, place.number);
  }
  return !made.writes.empty() ||
         std::ranges::any_of(FamilyOf(copy.operands[0]).writes, [&](const Node* write) {
           const int number = places_.at(write).number;
           return made.is_confined ? number > places_.at(&copy).number && number < last_use
                                   : number >= places_.at(&copy).loop;
         });
}

void Activity::RequireUnchangedIfMaybeView(const Node& copy) const {
  if (copy.op != Op::kCast || copy.Get<CastAttributes>().role != CastRole::kMaybeView ||
      !MayChangeAfterUse(copy))
    return;
  throw NoDerivative{copy.location, Reason::kGradientWritesReshapedArray};
}

int Activity::UseCount(const Value* value) const {
  const auto found = uses_.find(value);
  return found != uses_.end() ? found->second : 0;
}

}  // namespace stillframe::ir
