#include "codegen/targets/hexagon/facts.h"

#include <algorithm>
#include <bit>

namespace stillframe::codegen::hexagon {

using ir::Interval;
using ir::Op;
using Step = ir::Kernel::Step;

Container Container::Holding(const Interval& range) {
  return {SizeOf(ir::NarrowestHolding(range)), range.low < 0};
}

DType Container::dtype() const {
  return static_cast<DType>(static_cast<int>(is_signed ? DType::kInt8 : DType::kUInt8) +
                            std::countr_zero(static_cast<unsigned>(bytes)));
}

StepFacts::StepFacts(const ir::Kernel& kernel, int loop, std::optional<Interval> sum)
    : kernel_(kernel), loop_(loop) {
  for (const Step& step : kernel.steps) {
    Interval range = Interval::Of(step.dtype);
    bool is_uniform =
        std::ranges::all_of(step.operands, [this](int own) { return IsUniform(own); });
    if (step.kind == Step::Kind::kConstant && !IsInexact(step.dtype)) {
      range.low = range.high = IsUnsigned(step.dtype)
                                   ? ir::Int128{static_cast<uint64_t>(step.immediate)}
                                   : ir::Int128{step.immediate};
    } else if (step.kind == Step::Kind::kElement) {
      is_uniform &= kernel.arrays[step.immediate].steps[loop] == 0;
      if (const auto& known = kernel.arrays[step.immediate].range)
        range = {known->first, known->second};
    } else if (step.kind == Step::Kind::kReduced) {
      is_uniform = ir::Contains(kernel.reduced_loops, loop);
      if (sum.has_value() && sum->Within(range)) range = *sum;
    } else if (step.kind == Step::Kind::kApply && IsInteger(step.dtype)) {
      range = RangeOfApplied(step);
    }
    ranges_.push_back(range);
    is_uniform_.push_back(is_uniform);
  }
}

Interval StepFacts::RangeOfApplied(const Step& step) const {
  if (IsInexact((*this)[step.operands.back()].dtype)) return Interval::Of(step.dtype);
  std::vector<Interval> operands;
  for (const int operand : step.operands) operands.push_back(Range(operand));
  return ir::RangeOfIntegers(step.op, operands, step.dtype);
}

bool StepFacts::MayWrap(int step) const {
  return Interval::Of((*this)[step].dtype).Within(Range(step));
}

std::optional<ir::Int128> StepFacts::Constant(int step) const {
  if (IsInexact((*this)[step].dtype) || Range(step).low != Range(step).high) return std::nullopt;
  return Range(step).low;
}

int StepFacts::Uncast(int step) const {
  const Step& own = (*this)[step];
  const bool keeps_numbers = own.kind == Step::Kind::kApply && own.op == Op::kCast &&
                             IsInteger(own.dtype) && !IsInexact((*this)[own.operands[0]].dtype) &&
                             Range(own.operands[0]).Within(Interval::Of(own.dtype));
  return keeps_numbers ? Uncast(own.operands[0]) : step;
}

std::optional<std::pair<int, int>> StepFacts::MatchExact(Op op, int step) const {
  const Step& own = (*this)[step = Uncast(step)];
  if (own.kind != Step::Kind::kApply || own.op != op || MayWrap(step)) return std::nullopt;
  return std::pair(Uncast(own.operands.front()), Uncast(own.operands.back()));
}

int StepFacts::TableIndex(int step) const {
  const Step& gather = (*this)[step];
  const std::vector<int>& steps = kernel_.arrays[gather.immediate].steps;
  const auto offset = MatchExact(Op::kMultiply, gather.operands[0]);
  const bool is_table = std::ranges::count(steps, 0) == kernel_.rank && offset.has_value() &&
                        Constant(offset->second) == SizeOf(gather.dtype) &&
                        Fits(offset->first, {1, false});
  return is_table ? offset->first : -1;
}

Container StepFacts::ContainerOfDivision(int step) const {
  const std::vector<int>& operands = (*this)[step].operands;
  Container container = Container::Holding(Hull(Range(operands[0]), Range(operands[1])));
  container.bytes = std::max(container.bytes, 2);
  return container;
}

}  // namespace stillframe::codegen::hexagon
