#include "frame_eval/objects/operations/heap_plan.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "codegen/ir/functions.h"
#include "frame_eval/objects/operations/borrowed_results.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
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

// The operations that run in the region's own run, and so can use its heap.
struct Survey {
  std::vector<ir::Node*> operations;
  absl::flat_hash_set<const ir::Node*> repeated;  // Those in loops and in called functions.
  // The loops with a back edge around any of them. Those with no further loop and no call inside
  // come with their operations, by the number of those.
  absl::flat_hash_set<const ir::Node*> loops;
  std::multimap<size_t, std::vector<ir::Node*>> innermost;
  bool repeats_real_access = false;
  bool uses_arrays = false;
};

class Surveyor {
 public:
  Surveyor(const ir::Graph& graph, const std::vector<Operation>& operations)
      : operations_(operations) {
    Walk(*graph.body(), [&](const ir::Node* node) {
      if (node->op == ir::Op::kContinue) repeating_.insert(node->target);
    });
  }

  // Returns whether the region has a loop or a call.
  bool Visit(const ir::Region& region, bool is_repeated) {
    bool has_loop_or_call = false;
    for (ir::Node* node : region.nodes) {
      if (node->op == ir::Op::kHost) {
        const Operation& operation = operations_[node->Get<ir::HostAttributes>().operation];
        has_loop_or_call |= operation.is_part_of_call();
        if (operation.draw != nullptr) continue;
        survey.operations.push_back(node);
        if (is_repeated) survey.repeated.insert(node);
        survey.repeats_real_access |= is_repeated && !operation.subject.is_likely_unboxed &&
                                      EffectsOf(operation).accesses_storage;
      }
      survey.uses_arrays |= node->op == ir::Op::kLoad || node->op == ir::Op::kStore ||
                            node->op == ir::Op::kLaunch || node->op == ir::Op::kCallRoutine;
      const bool is_loop = repeating_.contains(node);
      const ptrdiff_t first = std::ssize(survey.operations);
      bool has_more = false;
      for (const ir::Region* inner : node->regions)
        has_more |= Visit(*inner, is_repeated || is_loop);
      has_loop_or_call |= has_more || is_loop;
      if (!is_loop || first == std::ssize(survey.operations)) continue;
      survey.loops.insert(node);
      const std::vector inside(survey.operations.begin() + first, survey.operations.end());
      if (!has_more) survey.innermost.emplace(inside.size(), inside);
    }
    return has_loop_or_call;
  }

  Survey survey;

 private:
  const std::vector<Operation>& operations_;
  absl::flat_hash_set<const ir::Node*> repeating_;
};

// The shortest loops gain the most for what LLVM spends on them.
absl::flat_hash_set<const ir::Node*> ChooseInline(const Survey& survey) {
  if (survey.operations.size() <= tuning::kMostOperationsWhollyInline)
    return {survey.operations.begin(), survey.operations.end()};
  absl::flat_hash_set<const ir::Node*> chosen;
  if (survey.operations.size() > tuning::kMostOperationsToOptimize) return chosen;
  for (const auto& [size, nodes] : survey.innermost) {
    if (chosen.size() + size <= tuning::kMostInlineOperations)
      chosen.insert(nodes.begin(), nodes.end());
  }
  return chosen;
}

// Only the host can build the real object for an unboxed one that is stored in a real one.
bool MayMakeObjectReal(const Operation& operation) {
  return !operation.subject.is_likely_unboxed && EffectsOf(operation).stores &&
         operation.last_operand().form != Form::kPythonScalar;
}

// A shared function tries the cases in a fixed order, so that more operations can use it.
void AddFastPaths(ir::Node& node, Operation& operation, bool is_in_line, HeapPlan& plan,
                  const InputPlan& inputs) {
  if (operation.stores_iterator || operation.operands.values.empty()) return;
  const FastPaths& paths = FastPathsOf(operation);
  const auto add = [&](WriteFastPath write, bool has_dict = false, bool has_new_number = false) {
    std::optional<ir::FastPath> fast_path =
        write != nullptr ? write({operation, plan, inputs, has_dict, has_new_number})
                         : std::nullopt;
    if (!fast_path.has_value()) return false;
    node.fast_paths.push_back(*std::move(fast_path));
    return true;
  };
  const auto add_unboxed = [&] {
    return add(paths.on_unboxed) ? 1 + int{add(paths.with_new_key)} : 0;
  };
  const int unboxed_first = is_in_line && operation.subject.is_likely_unboxed ? add_unboxed() : 0;
  for (const bool has_dict : {true, false}) {
    if (has_dict ? !operation.subject.may_have_dict : operation.subject.is_likely_to_have_dict)
      continue;
    add(paths.on_real, has_dict);
    operation.has_new_number |=
        EffectsOf(operation).stores && add(paths.on_real, has_dict, /*has_new_number=*/true);
  }
  const int likely = unboxed_first > 0 ? unboxed_first : static_cast<int>(node.fast_paths.size());
  if (unboxed_first == 0 && operation.places[0].form == Form::kObject) add_unboxed();
  const bool only_tests_class =
      operation.kind == Operation::Kind::kTake && operation.instance_of >= 0;
  if (is_in_line || only_tests_class || (likely > 0 && node.fast_paths[0].AlwaysApplies()))
    node.inline_fast_paths = likely;
}

}  // namespace

std::optional<HeapPlan> PlanUnboxedHeap(ir::Graph& lowered, std::vector<Operation>& operations,
                                        const std::vector<SnapshotPlan>& snapshots,
                                        const InputPlan& inputs) {
  std::vector<const ir::Region*> functions = FunctionsOf(lowered);
  // A function that is called under a run of its own has no heap.
  if (lowered.direct_calls.empty()) functions.resize(1);
  Surveyor surveyor(lowered, operations);
  for (const ir::Region* body : functions) surveyor.Visit(*body, body != functions[0]);
  Survey& survey = surveyor.survey;
  if (survey.repeated.empty() && functions.size() == 1) return std::nullopt;
  HeapPlan plan;
  std::ranges::copy(FastPathWriter::CommonAddresses(), std::back_inserter(plan.words));
  plan.keeps_gil = survey.repeats_real_access && !survey.uses_arrays;
  for (Operation& operation : operations) {
    AssignShapes(operation.operands.deopt_values, plan.shapes);
    operation.unboxed_call = UnboxedCallOf(operation);
    plan.grows_strings |= operation.may_grow;
  }
  for (const ir::Region* body : functions) plan.borrows |= MarkBorrowedResults(*body, operations);
  const absl::flat_hash_set<const ir::Node*> in_line = ChooseInline(survey);
  const auto note_roots = [&](const ir::Node* node) {
    lowered.roots[node] = RootsAt(*node->exit->snapshot, snapshots[node->exit->snapshot->id]);
  };
  for (ir::Node* node : survey.operations) {
    Operation& operation = operations[node->Get<ir::HostAttributes>().operation];
    if (operation.kind == Operation::Kind::kCallFunction) note_roots(node);
    if (operation.is_part_of_call()) continue;
    AddFastPaths(*node, operation, in_line.contains(node), plan, inputs);
    lowered.has_fast_paths |= !node->fast_paths.empty();
    if (survey.repeated.contains(node) &&
        (node->fast_paths.empty() || MayMakeObjectReal(operation)))
      plan.has_only_fast_paths = false;
  }
  for (const ir::Node* loop : survey.loops) {
    const ir::Node* poll = loop->regions[0]->nodes[0];
    if (poll->op == ir::Op::kPoll && poll->exit->kind == ir::ExitKind::kPoll) note_roots(poll);
  }
  return plan;
}

}  // namespace stillframe::objects
