#include "codegen/targets/hexagon/schedule.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"

namespace stillframe::codegen::hexagon {
namespace {

using ir::Kernel;
using ir::Op;
using Form = Schedule::Form;
using Kind = Kernel::Step::Kind;

constexpr const char* kNoFloats = "HVX is used for integers only";

std::string WhyNotInLanes(const StepFacts& facts, int number) {
  const Kernel::Step& step = facts[number];
  if (IsInexact(step.dtype)) return kNoFloats;
  if (step.kind == Kind::kElement && !step.operands.empty() && !facts.IsUniform(step.operands[0]) &&
      facts.TableIndex(number) < 0)
    return "HVX looks up only in a contiguous table, by indices known to be below 256";
  if (step.kind != Kind::kApply) return "";
  if ((Info(step.op).support & ir::kOnHvx) == 0 && !IsInexact(facts[step.operands.back()].dtype))
    return "HVX has no `" + std::string(Info(step.op).name) + "`";
  const std::optional<ir::Int128> constant = facts.Constant(step.operands.back());
  if (step.op == Op::kPower && !constant.has_value()) return "HVX takes only constant exponents";
  if (step.op != Op::kFloorDivide && step.op != Op::kRemainder && step.op != Op::kFmod) return "";
  if (!constant.has_value() || *constant == 0 || *constant == -1)
    return "HVX divides only by constants";
  const bool is_shift = step.op != Op::kFmod && *constant > 0 &&
                        std::has_single_bit(static_cast<uint64_t>(*constant));
  return is_shift || facts.ContainerOfDivision(number).bytes < 8 ? ""
                                                                 : "HVX does not divide 64 bits";
}

std::string WhyNotAlong(const Kernel& kernel, int loop) {
  const StepFacts facts(kernel, loop);
  for (int step = 0; step < std::ssize(kernel.steps); ++step) {
    std::string reason = facts.IsUniform(step) ? "" : WhyNotInLanes(facts, step);
    if (!reason.empty()) return reason;
  }
  return "";
}

// Estimates the cost of loading and storing the lanes if vectors run along this loop. A strided
// output costs less in a reduction, which stores far less than it loads.
int CostAlong(const Kernel& kernel, int loop) {
  int cost = 0;
  bool moves = kernel.ReducedStep() < 0;
  for (size_t array = 0; array < kernel.arrays.size(); ++array) {
    const int step = kernel.arrays[array].steps[loop];
    moves |= array != 0 && step != 0;
    if (step == 0 || step == 1 || kernel.arrays[array].inner == ir::InnerStride::kCounted) continue;
    cost += array == 0 ? (kernel.ReducedStep() < 0 ? 9 : 2) : (step == 2 ? 1 : 8);
  }
  return moves ? cost : cost + 16;
}

// If the step is a plain load of a one-byte integer, returns its array. Otherwise it returns 0.
int ArrayOfBytes(const StepFacts& facts, int step) {
  const Kernel::Step& own = facts[facts.Uncast(step)];
  const bool suits = own.kind == Kind::kElement && own.operands.empty() && IsInteger(own.dtype) &&
                     SizeOf(own.dtype) == 1;
  return suits ? static_cast<int>(own.immediate) : 0;
}

// Recognises a matrix product of bytes. Packing the columns pays only if they serve several rows.
std::optional<Schedule> AsProduct(const Kernel& kernel) {
  if (kernel.ReducedStep() < 0 || kernel.combine != Op::kAdd) return std::nullopt;
  const StepFacts facts(kernel, 0);
  const int term = kernel.steps[kernel.ReducedStep()].operands[0];
  // A product may wrap if the sum has the same dtype, since both then wrap alike. It must not wrap
  // if it is widened before it is added.
  const Kernel::Step& product =
      facts[facts.MayWrap(facts.Uncast(term)) ? term : facts.Uncast(term)];
  if (product.kind != Kind::kApply || product.op != Op::kMultiply) return std::nullopt;
  std::optional<Schedule> best;
  int best_score = -1;
  for (const int side : {0, 1}) {
    const int rows = ArrayOfBytes(facts, product.operands[side]);
    const int columns = ArrayOfBytes(facts, product.operands[1 - side]);
    const auto moves_alone = [&](int array, int other, int loop) {
      return !ir::Contains(kernel.reduced_loops, loop) && kernel.arrays[array].steps[loop] != 0 &&
             kernel.arrays[other].steps[loop] == 0;
    };
    bool has_rows = false;
    for (int loop = 0; loop < kernel.rank; ++loop) has_rows |= moves_alone(rows, columns, loop);
    for (int loop = 0; loop < kernel.rank && has_rows && rows != 0 && columns != 0; ++loop) {
      const int score = (kernel.arrays[0].steps[loop] == 1 ? 2 : 0) +
                        (kernel.arrays[columns].steps[loop] == 1 ? 1 : 0);
      if (!moves_alone(columns, rows, loop) || score < best_score ||
          !WhyNotAlong(kernel, loop).empty())
        continue;
      best = {.form = Form::kProduct, .loop = loop, .rows = rows, .columns = columns};
      best_score = score;
    }
  }
  return best;
}

}  // namespace

Schedule ChooseSchedule(const Kernel& kernel) {
  if (IsInexact(kernel.arrays[0].dtype)) return {.why_scalar = kNoFloats};
  if (std::optional<Schedule> product = AsProduct(kernel)) return *product;
  // Finds the cheapest loop among the reduced or among the other loops. The innermost wins a tie.
  const auto choose = [&](bool is_reduced) {
    std::optional<int> best;
    for (int loop = 0; loop < kernel.rank; ++loop) {
      if (ir::Contains(kernel.reduced_loops, loop) == is_reduced &&
          (!best.has_value() || CostAlong(kernel, loop) <= CostAlong(kernel, *best)))
        best = loop;
    }
    return best;
  };
  std::optional<int> across = choose(false);
  const std::optional<int> along = choose(true);
  const bool goes_along =
      !across.has_value() ||
      (along.has_value() && CostAlong(kernel, *along) < CostAlong(kernel, *across));
  const int loop = goes_along ? *along : *across;
  if (std::string reason = WhyNotAlong(kernel, loop); !reason.empty())
    return {.why_scalar = std::move(reason)};
  if (!goes_along) return {Form::kAcross, loop};
  if (across.has_value() && !WhyNotAlong(kernel, *across).empty()) across.reset();
  return {Form::kAlong, loop, across};
}

std::string Describe(const Kernel& kernel) {
  const Schedule schedule = ChooseSchedule(kernel);
  if (schedule.form == Form::kScalar)
    return absl::StrCat("on the NPU's scalar unit: ", schedule.why_scalar);
  return schedule.form == Form::kProduct ? "on the NPU, as HVX dot products"
                                         : "on the NPU, in HVX vectors";
}

}  // namespace stillframe::codegen::hexagon
