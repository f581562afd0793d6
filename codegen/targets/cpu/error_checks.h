// Emits the code by which a kernel looks for arithmetic errors while it runs.
//
// It serves the scheme in runtime/kernels/error_tracking.h. A checked kernel records the errors of
// each step, and a kernel that overwrites its input stops before the first wrong store. Reading the
// flags is slow, so both first test for a result that is not finite, which nearly every error
// leaves.
#pragma once

#include <vector>

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::cpu {

class ErrorChecks {
 public:
  // Construct this at the start of the kernel's function. `report` is its `runtime::KernelReport`.
  ErrorChecks(Emitter& emit, const ir::Kernel& kernel, bool is_checked, llvm::Value* report);

  void BeforeSteps() { emit_.CreateStore(emit_.getFalse(), may_have_error_); }
  void AfterStep(int step, llvm::Value* result);
  // The steps in a tile's stages are not all tested, so the next store has to read the flags.
  void AfterStages() { emit_.CreateStore(emit_.getTrue(), may_have_error_); }
  void AfterCombining(llvm::Value* result);
  // Attributes any flags that are still set to the reduction's combining operation.
  void AfterReduction();
  // Emits an early return for a kernel that must stop before it stores the elements at `position`.
  void BeforeStore(llvm::ArrayRef<llvm::Value*> position);
  // The kernel's return value, which has the errors that the flags do not show.
  llvm::Value* Errors();

 private:
  llvm::Value* MayHaveFailed(const ir::Kernel::Step& step, llvm::Value* result);
  llvm::Value* IsNotFinite(DType dtype, llvm::Value* result);
  llvm::Value* ReadStatus();
  llvm::Value* Field(size_t offset);
  // Records the pending errors in the report under that slot, and clears them.
  void MoveErrorsTo(int slot);

  Emitter& emit_;
  const ir::Kernel& kernel_;
  bool is_checked_;
  llvm::Value* report_;
  std::vector<bool> is_tested_;  // For each step.
  llvm::AllocaInst* may_have_error_;
  // All that `MoveErrorsTo` has cleared, which the kernel must still return.
  llvm::AllocaInst* moved_errors_;
};

}  // namespace stillframe::codegen::cpu
