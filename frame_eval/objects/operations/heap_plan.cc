#include "frame_eval/objects/operations/heap_plan.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/objects/operations/unboxed_calls.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

const UnboxedCall* UnboxedCallOf(const Operation& operation) {
  if (operation.kind != Operation::Kind::kCall || operation.subject.type == &PyUnicode_Type)
    return nullptr;
  std::string name = ToString(FindAttribute(operation.object.get(), "__qualname__").get());
  const size_t count = operation.operands.values.size();
  if (name == "sorted" || name == "list.sort") {
    const bool reverses = operation.keywords && Py_SIZE(operation.keywords.get()) == 1 &&
                          ToString(PyTuple_GET_ITEM(operation.keywords.get(), 0)) == "reverse";
    if (reverses != (count == 2)) return nullptr;
  } else if (operation.keywords) {
    return nullptr;
  }
  const PyTypeObject* type = operation.subject.type;
  if (name == "dict.copy" && type != &PyDict_Type) return nullptr;
  const bool is_table = IsTable(type);
  for (const auto calls : {is_table ? CallsOnTables() : CallsOnSequences(),
                           is_table ? CallsOnSequences() : CallsOnTables()}) {
    const auto call = std::ranges::find(calls, name, &UnboxedCall::name);
    if (call == calls.end()) continue;
    return count >= call->least_arguments && count <= call->most_arguments ? &*call : nullptr;
  }
  return nullptr;
}

void AssignShapes(std::vector<DeoptValue>& deopt_values, std::vector<heap::Shape>& shapes) {
  for (DeoptValue& deopt_value : deopt_values) {
    heap::Shape shape;
    if (deopt_value.is_named && deopt_values[deopt_value.items[0]].form == Form::kInput) {
      shape.named_tuple_class = deopt_values[deopt_value.items[0]].index;
      if (deopt_value.items.size() > heap::kMostFields) continue;
    } else if (deopt_value.form == Form::kInstance &&
               deopt_value.items.size() / 2 <= heap::kMostFields) {
      for (size_t i = 1; i < deopt_value.items.size(); i += 2)
        shape.names.push_back(deopt_values[deopt_value.items[i]].object.get());
    } else {
      continue;
    }
    deopt_value.shape = static_cast<int>(std::ranges::find(shapes, shape) - shapes.begin());
    if (deopt_value.shape == std::ssize(shapes)) shapes.push_back(std::move(shape));
  }
}

ir::Values RootsAt(const ir::Snapshot& snapshot, const SnapshotPlan& plan) {
  ir::Values by_slot;
  for (ir::Value* value : snapshot.values)
    by_slot.insert(by_slot.end(), SlotsOf(value->dtype()), value);
  ir::Values roots;
  for (const DeoptValue& deopt_value : plan.deopt_values) {
    if (deopt_value.form == Form::kObject) roots.push_back(by_slot[deopt_value.index]);
  }
  return roots;
}

// The operations that are inside loops, deepest first, and those loops. A loop counts only if it
// has a back edge. A recursion counts as a loop around the whole region.
struct Repetition {
  std::multimap<int, ir::Node*, std::greater<>> operations;
  absl::flat_hash_set<const ir::Node*> loops;
};

Repetition FindRepetition(const ir::Graph& graph, const std::vector<Operation>& operations) {
  absl::flat_hash_set<const ir::Node*> repeating;
  Walk(*graph.body(), [&](const ir::Node* node) {
    if (node->op == ir::Op::kContinue) repeating.insert(node->target);
  });
  Repetition found;
  Walk(*graph.body(), [&](ir::Node* node) {
    if (node->op != ir::Op::kHost ||
        operations[node->Get<ir::HostAttributes>().operation].draw != nullptr)
      return;
    int depth = graph.direct_calls.empty() ? 0 : 1;
    for (const ir::Node* outer = node; outer != nullptr; outer = outer->parent->parent) {
      if (!repeating.contains(outer)) continue;
      ++depth;
      found.loops.insert(outer);
    }
    if (depth > 0) found.operations.emplace(depth, node);
  });
  return found;
}

}  // namespace

std::optional<HeapPlan> PlanUnboxedHeap(ir::Graph& lowered, std::vector<Operation>& operations,
                                        const std::vector<SnapshotPlan>& snapshots,
                                        const InputPlan& inputs) {
  // If each level of a recursion is a separate run, whatever it passes on would escape at once.
  if (lowered.direct_calls.empty() && std::ranges::any_of(operations, &Operation::is_part_of_call))
    return std::nullopt;
  const Repetition repetition = FindRepetition(lowered, operations);
  if (repetition.operations.empty()) return std::nullopt;
  HeapPlan plan;
  for (Operation& operation : operations) {
    AssignShapes(operation.operands.deopt_values, plan.shapes);
    operation.unboxed_call = UnboxedCallOf(operation);
    plan.grows_strings |= operation.may_grow;
  }
  const bool doubles = repetition.operations.size() <= tuning::kMostDoubledFastPaths;
  size_t count = 0;
  for (const auto& [depth, node] : repetition.operations) {
    Operation& operation = operations[node->Get<ir::HostAttributes>().operation];
    if (operation.kind == Operation::Kind::kDescend) continue;
    if (operation.kind == Operation::Kind::kRecurse) {
      lowered.roots[node] = RootsAt(*node->exit->snapshot, snapshots[node->exit->snapshot->id]);
      continue;
    }
    if (count >= tuning::kMostFastPaths) continue;
    const auto add = [&, &all = node->fast_paths](bool is_unboxed) {
      if (std::optional<ir::FastPath> fast_path = FastPathFor(operation, is_unboxed, plan, inputs))
        all.push_back(*std::move(fast_path));
    };
    if (operation.subject.is_likely_unboxed) add(true);
    if (!operation.subject.is_likely_unboxed || doubles) add(false);
    count += node->fast_paths.size();
  }
  lowered.has_fast_paths = count > 0;
  for (const ir::Node* loop : repetition.loops) {
    const ir::Node* poll = loop->regions[0]->nodes[0];
    if (poll->op == ir::Op::kPoll && poll->exit->kind == ir::ExitKind::kPoll)
      lowered.roots[poll] = RootsAt(*poll->exit->snapshot, snapshots[poll->exit->snapshot->id]);
  }
  return plan;
}

}  // namespace stillframe::objects
