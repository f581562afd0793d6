#include "codegen/passes/npu/offload.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "codegen/ir/editing.h"
#include "codegen/ir/kernel.h"
#include "codegen/passes/npu/placement.h"

namespace stillframe::ir {
namespace {

using runtime::OffloadPlan;
using Operand = OffloadPlan::Operand;

bool HoldsPointer(const Value* value) { return value->type.kind == TypeKind::kPointer; }

int SlotOf(absl::Span<Value* const> values, size_t index) {
  return static_cast<int>(SlotCount(values.first(index)));
}

// The layout of a launch's operands is described at `runtime::KernelFunction`.
void DescribeKernel(const Kernel& kernel, Operand& operand) {
  const int array = (operand.pointer - kernel.rank) / (kernel.rank + 1);
  operand.is_written = array == 0;
  const auto gathers = [array](const Kernel::Step& step) {
    return step.op == Op::kGather && step.immediate == array;
  };
  if (std::ranges::any_of(kernel.steps, gathers)) return;
  operand.item_size = SizeOf(kernel.arrays[array].dtype);
  for (int loop = 0; loop < kernel.rank; ++loop) {
    if (array != 0 || !Contains(kernel.reduced_loops, loop))
      operand.axes.push_back({loop, operand.pointer + 1 + loop});
  }
}

// The layout of the call's operands is described at `runtime::Matmul`.
void DescribeMatmul(const Node& call, int array, Operand& operand) {
  const auto batch_rank = static_cast<int>(call.operands[1]->bits);
  operand.item_size = SizeOf(static_cast<DType>(call.operands[0]->bits));
  for (int axis = 0; axis < batch_rank; ++axis)
    operand.axes.push_back({2 + axis, operand.pointer + 1 + axis});
  operand.axes.push_back({2 + batch_rank + (array == 1 ? 1 : 0), operand.pointer + 1 + batch_rank});
  operand.axes.push_back({2 + batch_rank + (array == 0 ? 1 : 2), operand.pointer + 2 + batch_rank});
}

// Describes the node's array operands. `SplitForNpu` appends their buffer handles to the operands.
std::vector<Operand> ArraysOf(const Node& node) {
  std::vector<Operand> arrays;
  const auto count = static_cast<int>(std::ranges::count_if(node.operands, HoldsPointer));
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (!HoldsPointer(node.operands[i])) continue;
    const auto array = static_cast<int>(arrays.size());
    Operand& operand = arrays.emplace_back(
        Operand{SlotOf(node.operands, i), SlotOf(node.operands, node.operands.size()) + array});
    if (node.op == Op::kLaunch) {
      DescribeKernel(*node.kernel, operand);
      continue;
    }
    const Routine routine = node.Get<RoutineAttributes>().routine;
    operand.is_written = array == (routine == Routine::kCompress ? 0 : count - 1);
    if (routine == Routine::kMatmul) DescribeMatmul(node, array, operand);
  }
  return arrays;
}

std::unique_ptr<Graph> GraphOf(const Node& node, const Graph& whole) {
  auto piece = std::make_unique<Graph>();
  piece->locations = whole.locations;
  Builder builder(piece.get());
  builder.SetLocation(node.location);
  Values operands;
  for (const Value* operand : node.operands) {
    Value* parameter = piece->AddParameter(piece->body(), operand->type);
    operands.push_back(operand->is_constant() ? piece->Constant(operand->dtype(), operand->bits)
                                              : parameter);
  }
  Node* copy = builder.Append(node.op, operands);
  copy->attributes = node.attributes;
  copy->label = node.label;
  copy->site = node.site;
  copy->kernel = node.kernel;
  for (const Value* result : node.results) piece->AddResult(copy, result->type);
  builder.Append(Op::kExit, {})->exit = piece->NewExit(
      Reason::kReturn, piece->NewSnapshot({copy->results.begin(), copy->results.end()}),
      node.location);
  if (node.exit != nullptr)
    copy->exit = piece->NewExit(Reason::kOffloadedNodeFails, piece->NewSnapshot({}), node.location);
  return piece;
}

// Finds which inputs are used and which are written, following their buffers through jumps.
std::vector<OffloadPlan::Input> InputsOf(const Graph& graph) {
  absl::flat_hash_map<const Value*, Values> sources;
  Values used;
  Values written;
  Walk(*graph.body(), [&](const Node* node) {
    if (node->op == Op::kLoop || node->target != nullptr) {
      const Node* target = node->target != nullptr ? node->target : node;
      const Values& taken = Received(*target);
      for (size_t i = 0; i < taken.size(); ++i) sources[taken[i]].push_back(node->operands[i]);
    } else if (node->op == Op::kStore) {
      written.push_back(node->operands[0]->buffer);
    } else if (node->op == Op::kLaunch && node->kernel->overwrites) {
      written.push_back(node->operands[node->kernel->rank]->buffer);
    }
    if (node->target != nullptr || node->op == Op::kLoop || node->op == Op::kOffset) return;
    for (const Value* operand : node->operands) {
      if (HoldsPointer(operand)) used.push_back(operand->buffer);
    }
  });
  const auto closure = [&](Values pending) {
    absl::flat_hash_set<const Value*> found;
    while (!pending.empty()) {
      const Value* buffer = pending.back();
      pending.pop_back();
      if (found.insert(buffer).second)
        pending.insert(pending.end(), sources[buffer].begin(), sources[buffer].end());
    }
    return found;
  };
  const auto is_used = closure(used);
  const auto is_written = closure(written);
  std::vector<OffloadPlan::Input> inputs;
  int slot = 0;
  for (const Value* parameter : graph.body()->parameters) {
    if (parameter->type.kind == TypeKind::kBuffer)
      inputs.push_back({slot, is_used.contains(parameter), is_written.contains(parameter)});
    slot += SlotsOf(parameter->dtype());
  }
  return inputs;
}

}  // namespace

bool IsWorthOffloading(const Graph& lowered) {
  bool has_kernel = false;
  bool has_loop = false;
  bool needs_help = false;
  Walk(*lowered.body(), [&](const Node* node) {
    const bool is_on_cpu = !WhyOnCpu(*node).empty();
    has_kernel |= node->op == Op::kLaunch && !is_on_cpu;
    has_loop |= node->op == Op::kContinue;
    needs_help |= is_on_cpu;
  });
  return has_kernel || (has_loop && !needs_help);
}

Offload SplitForNpu(Graph& lowered) {
  Offload offload;
  OffloadPlan& plan = offload.plan;
  plan.input_slots = static_cast<int>(SlotCount(lowered.body()->parameters));
  plan.inputs = InputsOf(lowered);
  for (const Exit& exit : lowered.exits) {
    std::vector<int>& arrays = plan.outputs.emplace_back();
    int slot = 0;
    for (const Value* value : exit.snapshot->values) {
      if (value->type.kind == TypeKind::kBuffer) arrays.push_back(slot);
      slot += SlotsOf(value->dtype());
    }
    plan.output_slots = std::max(plan.output_slots, slot);
  }
  Walk(*lowered.body(), [&](Node* node) {
    std::string reason = WhyOnCpu(*node);
    if (reason.empty()) return;
    offload.pieces.push_back(GraphOf(*node, lowered));
    std::vector<Operand> arrays = ArraysOf(*node);
    for (const Value* operand : Values(node->operands)) {
      if (HoldsPointer(operand)) node->operands.push_back(operand->buffer);
    }
    node->Become(Op::kHost, node->operands);
    node->label = std::move(reason);
    node->kernel = nullptr;
    node->attributes = HostAttributes{static_cast<int>(plan.pieces.size()), HostRole::kOffloaded};
    plan.pieces.push_back({static_cast<int>(SlotCount(node->operands)),
                           static_cast<int>(SlotCount(node->results)), std::move(arrays)});
  });
  return offload;
}

}  // namespace stillframe::ir
