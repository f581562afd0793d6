// The code in a kernel that looks for arithmetic errors as it goes, for the scheme that
// runtime/kernels/error_tracking.h describes. Reading the flags is slow, so it first tests for a
// result that is not finite, which nearly every error leaves.
#pragma once

#include <vector>

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::cpu {

class ErrorChecks {
 public:
  // This is made at the start of the kernel's function, whose `runtime::KernelReport` it is given.
  ErrorChecks(Emitter& emit, const ir::Kernel& kernel, bool is_checked, llvm::Value* report);

  void BeforeSteps() { emit_.CreateStore(emit_.getFalse(), may_have_error_); }
  void AfterStep(int step, llvm::Value* result);
  // The steps of a tile's stages are not tested, so the flags have to be read.
  void AfterStages() { emit_.CreateStore(emit_.getTrue(), may_have_error_); }
  void AfterCombining(llvm::Value* result);
  // Whatever flags are set now come from the end of a reduction.
  void AfterReduction();
  // Returns from a kernel that is to stop, before it stores the elements at `position`.
  void BeforeStore(llvm::ArrayRef<llvm::Value*> position);
  // What the kernel returns.
  llvm::Value* Errors();

 private:
  llvm::Value* MayHaveFailed(const ir::Kernel::Step& step, llvm::Value* result);
  llvm::Value* IsNotFinite(DType dtype, llvm::Value* result);
  llvm::Value* ReadStatus();
  llvm::Value* Field(size_t offset);
  void MoveErrorsTo(int slot);

  Emitter& emit_;
  const ir::Kernel& kernel_;
  bool is_checked_;
  llvm::Value* report_;
  std::vector<bool> is_tested_;  // For each step.
  llvm::AllocaInst* may_have_error_;
  llvm::AllocaInst* moved_errors_;
};

}  // namespace stillframe::codegen::cpu
