#include "codegen/targets/cpu/error_checks.h"

#include <llvm/IR/IntrinsicsX86.h>

#include "codegen/llvm/elementwise.h"
#include "runtime/kernels/error_tracking.h"

namespace stillframe::codegen::cpu {
namespace {

using ir::Kernel;
using ir::Op;
using llvm::Value;
using runtime::KernelReport;

// Whether every error in the step leaves an infinity or a NaN in its result.
bool ShowsErrors(const Kernel::Step& step) { return IsFloat(step.dtype) && !step.CallsLoop(); }

// Whether an infinity or a NaN in that operand always gives a result that is not finite.
bool KeepsNonFinite(const Kernel::Step& step, size_t operand) {
  if (step.kind != Kernel::Step::Kind::kApply || !IsFloat(step.dtype)) return false;
  return step.op == Op::kAdd || step.op == Op::kSubtract || step.op == Op::kMultiply ||
         step.op == Op::kMultiplyAdd || step.op == Op::kNegative || step.op == Op::kAbsolute ||
         step.op == Op::kSqrt || step.op == Op::kCast || (step.op == Op::kDivide && operand == 0);
}

// With `each_apart`, every step that can fail is tested. Otherwise a step is skipped if its error
// would show in the result of a later step that is tested.
std::vector<bool> StepsToTest(const Kernel& kernel, bool each_apart) {
  const std::vector<int> masked = kernel.MaskedSteps();
  std::vector<bool> is_tested(kernel.steps.size());
  std::vector<bool> is_covered(kernel.steps.size());
  for (int number = static_cast<int>(kernel.steps.size()) - 1; number >= 0; --number) {
    const Kernel::Step& step = kernel.steps[number];
    is_tested[number] =
        kernel.ErrorsOf(step) != 0 && (each_apart || !is_covered[number] || !ShowsErrors(step));
    if (!is_tested[number] && !is_covered[number]) continue;
    for (size_t i = 0; i < step.operands.size(); ++i) {
      if (KeepsNonFinite(step, i) && masked[step.operands[i]] == masked[number])
        is_covered[step.operands[i]] = true;
    }
  }
  return is_tested;
}

}  // namespace

ErrorChecks::ErrorChecks(Emitter& emit, const Kernel& kernel, bool is_checked, Value* report)
    : emit_(emit),
      kernel_(kernel),
      is_checked_(is_checked),
      report_(report),
      is_tested_(is_checked || kernel.can_stop ? StepsToTest(kernel, is_checked)
                                               : std::vector<bool>(kernel.steps.size())),
      may_have_error_(emit.Variable(emit.getFalse())),
      moved_errors_(emit.Variable(emit.getInt32(0))) {}

Value* ErrorChecks::IsNotFinite(DType dtype, Value* result) {
  Value* is_finite = EmitElementwise(emit_, Op::kIsFinite, dtype, DType::kBool, {result});
  return emit_.CreateIsNotNull(emit_.LaneBits(emit_.CreateNot(is_finite)));
}

Value* ErrorChecks::MayHaveFailed(const Kernel::Step& step, Value* result) {
  if (ShowsErrors(step)) return IsNotFinite(step.dtype, result);
  if (step.CallsLoop() || step.op == Op::kCast) return emit_.getTrue();
  return emit_.CreateIsNotNull(emit_.Read(emit_.software_errors));
}

Value* ErrorChecks::ReadStatus() {
  llvm::AllocaInst* status = emit_.NewVariable(emit_.getInt32Ty());
  emit_.CreateIntrinsic(llvm::Intrinsic::x86_sse_stmxcsr, {status});
  return emit_.Read(status);
}

Value* ErrorChecks::Field(size_t offset) {
  return emit_.CreatePtrAdd(report_, emit_.getInt64(offset));
}

void ErrorChecks::MoveErrorsTo(int slot) {
  Value* status = ReadStatus();
  Value* errors =
      emit_.CreateOr(emit_.CreateAnd(status, kAllFpErrors), emit_.Read(emit_.software_errors));
  emit_.If(emit_.CreateIsNotNull(errors), [&] {
    Value* slots = emit_.CreateLoad(emit_.getPtrTy(), Field(offsetof(KernelReport, step_errors)));
    Value* own = emit_.CreatePtrAdd(slots, emit_.getInt64(slot));
    emit_.StoreScalar(emit_.CreateOr(emit_.LoadScalar(DType::kUInt8, own),
                                     emit_.CreateTrunc(errors, emit_.getInt8Ty())),
                      own);
    emit_.CreateStore(emit_.CreateOr(emit_.Read(moved_errors_), errors), moved_errors_);
    emit_.CreateStore(emit_.getInt32(0), emit_.software_errors);
    emit_.CreateIntrinsic(llvm::Intrinsic::x86_sse_ldmxcsr,
                          {emit_.Variable(emit_.CreateAnd(status, ~kAllFpErrors))});
  });
}

void ErrorChecks::AfterStep(int step, Value* result) {
  if (!is_tested_[step]) return;
  Value* may_have_failed = MayHaveFailed(kernel_.steps[step], result);
  if (is_checked_) {
    emit_.If(may_have_failed, [&] { MoveErrorsTo(runtime::SlotOfStep(step)); }, /*rarely=*/true);
  } else {
    emit_.CreateStore(emit_.CreateOr(emit_.Read(may_have_error_), may_have_failed),
                      may_have_error_);
  }
}

void ErrorChecks::AfterCombining(Value* result) {
  const DType dtype = kernel_.arrays[0].dtype;
  if (!is_checked_ || !IsInexact(dtype)) return;
  emit_.If(
      IsFloat(dtype) ? IsNotFinite(dtype, result) : emit_.getTrue(),
      [&] { MoveErrorsTo(runtime::kCombiningSlot); }, /*rarely=*/true);
}

void ErrorChecks::AfterReduction() {
  if (is_checked_) MoveErrorsTo(runtime::kCombiningSlot);
}

void ErrorChecks::BeforeStore(llvm::ArrayRef<Value*> position) {
  if (is_checked_ || !kernel_.can_stop) return;
  const auto stop_if_wanted = [&] {
    Value* errors = emit_.CreateOr(ReadStatus(), Errors());
    Value* wanted =
        emit_.LoadScalar(DType::kUInt32, Field(offsetof(KernelReport, stopping_errors)));
    llvm::BasicBlock* stop = emit_.NewBlock();
    llvm::BasicBlock* go_on = emit_.NewBlock();
    emit_.BranchRarely(emit_.CreateIsNotNull(emit_.CreateAnd(errors, wanted)), stop, go_on);
    emit_.SetInsertPoint(stop);
    emit_.StoreScalar(emit_.getInt32(1), Field(offsetof(KernelReport, has_stopped)));
    for (int64_t loop = 0; loop < std::ssize(position); ++loop)
      emit_.StoreScalar(position[loop],
                        emit_.SlotAt(Field(offsetof(KernelReport, position)), loop));
    emit_.CreateRet(Errors());
    emit_.SetInsertPoint(go_on);
  };
  emit_.If(emit_.Read(may_have_error_), stop_if_wanted, /*rarely=*/true);
}

Value* ErrorChecks::Errors() {
  Value* errors = emit_.Read(emit_.software_errors);
  return is_checked_ ? emit_.CreateOr(errors, emit_.Read(moved_errors_)) : errors;
}

}  // namespace stillframe::codegen::cpu
