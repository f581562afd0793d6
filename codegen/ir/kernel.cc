#include "codegen/ir/kernel.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "runtime/tuning.h"

namespace stillframe::ir {

int Kernel::InnerReducedLoops() const {
  int count = 0;
  while (count < rank && Contains(reduced_loops, rank - 1 - count)) ++count;
  return count;
}

int Kernel::ReducedStep() const {
  const auto found = std::ranges::find(steps, Step::Kind::kReduced, &Step::kind);
  return found != steps.end() ? static_cast<int>(found - steps.begin()) : -1;
}

bool Kernel::Accumulates() const {
  return std::popcount(reduced_loops) > InnerReducedLoops() && ReducedStep() < 0;
}

bool Kernel::IsOrdered() const {
  return sum_order == runtime::SumOrder::kSequential ||
         (combine == Op::kMultiply && IsFloat(arrays[0].dtype));
}

bool Kernel::Gathers() const { return std::ranges::count(steps, Op::kGather, &Step::op) > 0; }

bool Kernel::OnlyComputes() const {
  return !overwrites && !regroups && !calls_foreign_loop && PossibleErrors() == 0;
}

bool Kernel::ShowsErrorsInResult() const {
  if (!gives_scalar || calls_foreign_loop) return false;
  if (PossibleErrors() == 0) return true;
  const DType dtype = arrays[0].dtype;
  const auto passes_on = [&](const Step& step) {
    return step.kind != Step::Kind::kApply || step.op == Op::kAdd || step.op == Op::kSubtract ||
           step.op == Op::kMultiply || step.op == Op::kNegative || step.op == Op::kAbsolute ||
           (!IsInexact(steps[step.operands.back()].dtype) &&
            ir::PossibleErrors(step.op, steps[step.operands.back()].dtype, step.dtype) == 0);
  };
  return combine == Op::kAdd && (dtype == DType::kFloat32 || dtype == DType::kFloat64) &&
         std::ranges::all_of(steps, passes_on);
}

std::vector<int> Kernel::MaskedSteps() const {
  std::vector<int> owners(steps.size(), -1);
  for (int select = 0; select < std::ssize(steps); ++select) {
    if (!steps[select].skips_untaken) continue;
    const std::vector<int>& choice = steps[select].operands;
    // Take the steps that depend on the condition, and then drop those that any other step needs.
    std::vector<bool> is_masked(steps.size());
    for (int step = choice[0] + 1; step < select; ++step) {
      is_masked[step] =
          owners[step] < 0 && steps[step].kind == Step::Kind::kApply &&
          steps[step].op != Op::kCallLoop && !steps[step].skips_untaken &&
          std::ranges::any_of(
              steps[step].operands,
              [&](int operand) { return operand == choice[0] || is_masked[operand]; });
    }
    is_masked[choice[2]] = false;
    if (mask >= 0) is_masked[mask] = false;
    int cost = 0;
    for (int step = static_cast<int>(steps.size()) - 1; step >= 0; --step) {
      cost += is_masked[step] ? Info(steps[step].op).cost : 0;
      if (is_masked[step] || step == select) continue;
      for (const int operand : steps[step].operands) is_masked[operand] = false;
    }
    for (int step = 0; step < select && cost >= tuning::kLeastCostToSkip; ++step)
      owners[step] = is_masked[step] ? select : owners[step];
  }
  return owners;
}

std::vector<bool> Kernel::UniformSteps() const {
  std::vector<bool> is_uniform;
  for (const Step& step : steps) {
    is_uniform.push_back(
        (step.kind != Step::Kind::kElement || arrays[step.immediate].inner == InnerStride::kZero) &&
        std::ranges::all_of(step.operands, [&](int operand) { return is_uniform[operand]; }));
  }
  return is_uniform;
}

uint32_t Kernel::ErrorsOf(const Step& step) const {
  if (step.kind != Step::Kind::kApply) return 0;
  return ir::PossibleErrors(step.op, steps[step.operands.back()].dtype, step.dtype);
}

uint32_t Kernel::PossibleErrors() const {
  const DType output = arrays[0].dtype;
  uint32_t errors = combine.has_value() ? ir::PossibleErrors(*combine, output, output) : 0;
  for (const Step& step : steps) errors |= ErrorsOf(step);
  return errors;
}

int Kernel::Cost() const {
  int cost = 0;  // In eighths, since a narrow type fills a vector with more elements.
  for (const Array& array : arrays) {
    cost += array.inner == InnerStride::kAny ? 128 : 3 * SizeOf(array.dtype);
  }
  for (const Step& step : steps) {
    if (step.CallsLoop()) {
      cost += 8 * std::max(Info(step.op).cost, tuning::kLeastCostOfUfuncLoop);
    } else if (step.kind == Step::Kind::kApply) {
      cost += Info(step.op).cost * SizeOf(step.dtype);
    }
    if (step.kind == Step::Kind::kElement && !step.operands.empty())
      cost += 8 * Info(Op::kGather).cost;
  }
  return (cost + 7) / 8;
}

int64_t IdentityBits(Op combine, DType dtype) {
  const bool is_extremum = combine == Op::kMinimum || combine == Op::kMaximum;
  const int neutral = combine == Op::kMultiply ? 1 : 0;
  if (IsFloat(dtype)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    if (!is_extremum) return std::bit_cast<int64_t>(static_cast<double>(neutral));
    return std::bit_cast<int64_t>(combine == Op::kMinimum ? kInfinity : -kInfinity);
  }
  if (!is_extremum) return neutral;
  const int value_bits = dtype == DType::kBool ? 1 : (8 * SizeOf(dtype)) - IsSigned(dtype);
  const auto largest = static_cast<int64_t>(~uint64_t{0} >> (64 - value_bits));
  if (combine == Op::kMinimum) return largest;
  return IsSigned(dtype) ? ~largest : 0;
}

}  // namespace stillframe::ir
