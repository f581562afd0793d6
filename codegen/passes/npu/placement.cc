#include "codegen/passes/npu/placement.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "codegen/ir/kernel.h"

namespace stillframe::ir {
namespace {

constexpr const char* kNoHalves = "the NPU has no float16";
constexpr const char* kBlasProduct = "a product of floats keeps BLAS's order";

std::string NoFunction(std::string_view name) {
  return absl::StrCat("the NPU has no `", std::string(name), "`");
}

std::string WhyOnCpu(Op op, DType operand, DType result) {
  if (op == Op::kCallLoop) return "it calls the loop of a ufunc";
  if (operand == DType::kFloat16 || result == DType::kFloat16) return kNoHalves;
  return IsFloat(operand) && !Info(op).library.empty() ? NoFunction(Info(op).name) : "";
}

std::string WhyOnCpu(const Kernel& kernel) {
  for (const Kernel::Step& step : kernel.steps) {
    if (IsComplex(step.dtype)) return "the NPU has no arrays of complex numbers";
    const bool applies = step.kind == Kernel::Step::Kind::kApply;
    std::string reason =
        WhyOnCpu(applies ? step.op : Op::kCast,
                 applies ? kernel.steps[step.operands.back()].dtype : step.dtype, step.dtype);
    if (!reason.empty()) return reason;
  }
  return "";
}

std::string WhyOnCpu(Routine routine) {
  switch (routine) {
    case Routine::kMatmul:
    case Routine::kVectorProduct:
      return kBlasProduct;
    case Routine::kCompress:
      return "the NPU cannot select by a mask";
    case Routine::kCoreLoop:
      break;
  }
  return "it calls LAPACK";
}

}  // namespace

Unit LikelyUnit(const Node& node) {
  const DType operand = (node.op == Op::kAssign ? node.operands[1] : node.operands.back())->dtype();
  const DType result = node.results.empty() ? operand : node.result()->dtype();
  if (IsComplex(operand) || IsComplex(result) || !WhyOnCpu(node.op, operand, result).empty())
    return Unit::kCpu;
  if (IsFloat(operand) || IsFloat(result)) return Unit::kScalar;
  if (node.op == Op::kGather)
    return node.operands[0]->type.rank() == 1 ? Unit::kVector : Unit::kScalar;
  const bool is_stepwise = node.op == Op::kFloorDivide || node.op == Op::kRemainder ||
                           node.op == Op::kFmod || node.op == Op::kPower;
  return is_stepwise && !node.operands[1]->is_constant() ? Unit::kScalar : Unit::kVector;
}

bool Widens(const Node& map) {
  const DType from = map.operands.back()->dtype();
  const DType to = map.result()->dtype();
  return map.op == Op::kCast && !IsInexact(from) && !IsInexact(to) && SizeOf(to) >= SizeOf(from);
}

std::string WhyOnCpu(const Node& node) {
  switch (node.op) {
    case Op::kLaunch:
      return WhyOnCpu(*node.kernel);
    case Op::kCallRoutine:
      return WhyOnCpu(node.Get<RoutineAttributes>().routine);
    case Op::kCallMath:
      return NoFunction(node.Get<MathCallAttributes>().function);
    case Op::kPowerWraps:
      return "a power of Python ints is checked for overflow";
    case Op::kReportResult:
      return node.operands[2]->dtype() == DType::kFloat16 ? kNoHalves : "";
    SF_CASES(SF_ELEMENTWISE_OPS)
      return node.op != Op::kSelect
                 ? WhyOnCpu(node.op, node.operands.back()->dtype(), node.result()->dtype())
                 : "";
    case Op::kAddWraps:
    case Op::kSubtractWraps:
    case Op::kMultiplyWraps:
    case Op::kFloatOfBits:
    case Op::kAssume:
    case Op::kCheck:
    case Op::kReportIf:
    case Op::kHost:
    case Op::kIsFunction:
    case Op::kArguments:
    case Op::kConsumeFuel:
    case Op::kCheckNoWarning:
    case Op::kPoll:
    case Op::kVectorize:
    case Op::kParallelFor:
    case Op::kAllocate:
    case Op::kRetain:
    case Op::kRelease:
    case Op::kData:
    case Op::kOffset:
    case Op::kDistance:
    case Op::kLoad:
    case Op::kStore:
    SF_CASES(SF_CONTROL_OPS)
    // A lowered graph for the NPU has no array operations.
    SF_CASES(SF_ARRAY_OPS)
      break;
  }
  return "";
}

}  // namespace stillframe::ir
