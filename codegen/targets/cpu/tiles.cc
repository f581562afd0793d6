#include "codegen/targets/cpu/tiles.h"

#include <algorithm>

namespace stillframe::codegen::cpu {
namespace {

using ir::Kernel;

// Whether the loop can read an operand straight from a contiguous input. Only the loops of the
// maths functions are known to accept any alignment.
bool IsPassedInPlace(const Kernel& kernel, const Kernel::Step& call, const Kernel::Step& operand) {
  return kernel.rank == 1 && call.UsesHostLoop() && operand.kind == Kernel::Step::Kind::kElement &&
         operand.operands.empty() &&
         kernel.arrays[operand.immediate].inner == ir::InnerStride::kUnit;
}

std::vector<int> Results(const Kernel& kernel) {
  return kernel.mask >= 0 ? std::vector{kernel.result, kernel.mask} : std::vector{kernel.result};
}

// `last_uses` has the last stage that reads each step's buffer.
void AssignBuffers(TilePlan& plan, const std::vector<int>& last_uses) {
  std::vector<int> busy_until;
  for (int number = 0; number < std::ssize(plan.stages); ++number) {
    std::vector<int> written = plan.stages[number].stored;
    written.push_back(plan.stages[number].call);
    for (const int step : written) {
      auto buffer = std::ranges::find_if(busy_until, [&](int last) { return last < number; });
      if (buffer == busy_until.end()) buffer = busy_until.insert(buffer, 0);
      *buffer = std::max(last_uses[step], number);
      plan.buffers[step] = static_cast<int>(buffer - busy_until.begin());
    }
  }
}

}  // namespace

std::vector<bool> NeededSteps(const Kernel& kernel, const std::vector<int>& wanted,
                              const std::vector<bool>& is_buffered) {
  std::vector<bool> is_needed(kernel.steps.size());
  for (const int step : wanted) is_needed[step] = true;
  for (int step = static_cast<int>(kernel.steps.size()) - 1; step >= 0; --step) {
    if (!is_needed[step] || is_buffered[step]) continue;
    for (const int operand : kernel.steps[step].operands) is_needed[operand] = true;
  }
  return is_needed;
}

TilePlan PlanTiles(const Kernel& kernel) {
  const int count = static_cast<int>(kernel.steps.size());
  const std::vector<int> masked_steps = kernel.MaskedSteps();
  TilePlan plan = {.buffers = std::vector(count, TilePlan::kNone)};
  std::vector<bool> is_buffered(count);
  std::vector<bool> is_done(count);
  std::vector<int> last_uses(count);
  const auto note_uses = [&](const std::vector<bool>& is_needed) {
    for (int step = 0; step < count; ++step) {
      if (is_needed[step]) last_uses[step] = static_cast<int>(plan.stages.size());
    }
  };
  for (int call = 0; call < count; ++call) {
    const Kernel::Step& own = kernel.steps[call];
    if (!own.CallsLoop()) continue;
    TilePlan::Stage stage = {
        call, {own.operands.begin() + (own.op == ir::Op::kCallLoop ? 1 : 0), own.operands.end()}};
    std::vector<int> wanted = stage.operands;
    if (masked_steps[call] >= 0 && own.UsesHostLoop())
      wanted.push_back(stage.mask = kernel.steps[masked_steps[call]].operands[0]);
    const std::vector<bool> is_needed = NeededSteps(kernel, wanted, is_buffered);
    note_uses(is_needed);

    std::vector<bool> is_used_later(count);
    for (const int result : Results(kernel)) is_used_later[result] = true;
    for (int step = 0; step < count; ++step) {
      is_done[step] = is_done[step] || is_needed[step] || step == call;
      for (const int operand : kernel.steps[step].operands)
        is_used_later[operand] = is_used_later[operand] || !is_done[step];
    }
    for (int step = 0; step < count; ++step) {
      if (!is_needed[step] || is_buffered[step]) continue;
      const bool is_passed = std::ranges::count(stage.operands, step) != 0 &&
                             !IsPassedInPlace(kernel, own, kernel.steps[step]);
      // A step with no operands is as quickly loaded again.
      if (is_passed || (is_used_later[step] && !kernel.steps[step].operands.empty()))
        stage.stored.push_back(step);
    }
    for (const int step : stage.stored) is_buffered[step] = true;
    is_buffered[call] = true;
    plan.stages.push_back(std::move(stage));
  }
  note_uses(NeededSteps(kernel, Results(kernel), is_buffered));
  AssignBuffers(plan, last_uses);
  plan.writes_output = !plan.stages.empty() && plan.stages.back().call == kernel.result &&
                       kernel.steps[kernel.result].UsesHostLoop() && kernel.rank == 1 &&
                       kernel.arrays[0].inner == ir::InnerStride::kUnit && kernel.mask < 0 &&
                       !kernel.combine.has_value() && !kernel.can_stop;
  return plan;
}

}  // namespace stillframe::codegen::cpu
