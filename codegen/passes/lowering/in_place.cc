#include "codegen/passes/lowering/in_place.h"

#include <algorithm>

#include "codegen/ir/kernel.h"

namespace stillframe::ir {
namespace {

bool IsAllocated(const Value* buffer) {
  return buffer->node != nullptr && buffer->node->op == Op::kAllocate;
}

// The buffers whose last use is this launch. Nothing is released just before an exit, so there the
// snapshot tells which ones live on.
Values DyingAfter(const Node& launch) {
  Values dying;
  auto next = launch.parent->nodes.begin() + launch.index + 1;
  for (; (*next)->op == Op::kRelease; ++next) dying.push_back((*next)->operands[0]);
  if ((*next)->op != Op::kExit) return dying;
  for (const Value* operand : launch.operands) {
    if (operand->buffer != nullptr &&
        std::ranges::count((*next)->exit->snapshot->values, operand->buffer) == 0)
      dying.push_back(operand->buffer);
  }
  return dying;
}

bool CanOverwrite(const Node& launch, const Value* buffer) {
  const Kernel& kernel = *launch.kernel;
  if (!IsAllocated(buffer) || std::ranges::count(launch.exit->snapshot->values, buffer) != 0)
    return false;
  const auto slots = [&](size_t array) {
    return launch.operands.begin() + kernel.rank + (array * (kernel.rank + 1));
  };
  bool is_read = false;
  for (size_t array = 1; array < kernel.arrays.size(); ++array) {
    const Value* pointer = *slots(array);
    if (pointer->buffer != buffer) continue;
    if (pointer->node->op != Op::kData ||
        SizeOf(kernel.arrays[array].dtype) != SizeOf(kernel.arrays[0].dtype) ||
        !std::equal(slots(0) + 1, slots(1), slots(array) + 1))
      return false;
    is_read = true;
  }
  return is_read;
}

}  // namespace

void ComputeInPlace(Graph& lowered) {
  Walk(*lowered.body(), [](Node* launch) {
    const Kernel* kernel = launch->kernel.get();
    if (kernel == nullptr || kernel->overwrites || kernel->combine.has_value() || kernel->Gathers())
      return;
    const Value* output = launch->operands[kernel->rank]->buffer;
    if (output == nullptr || !IsAllocated(output) ||
        output->node->Get<AllocateAttributes>().may_reuse)
      return;
    for (Value* dying : DyingAfter(*launch)) {
      if (!CanOverwrite(*launch, dying)) continue;
      output->node->operands.push_back(dying);
      output->node->attributes = AllocateAttributes{.may_reuse = true};
      Kernel in_place = *kernel;
      in_place.can_stop = in_place.has_ambiguous_errors;
      launch->kernel = std::make_shared<const Kernel>(std::move(in_place));
      return;
    }
  });
}

}  // namespace stillframe::ir
