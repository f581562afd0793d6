// The calls of the host's elementwise loops in a kernel, and the buffers that they work on.
#pragma once

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::cpu {

class LoopCalls {
 public:
  // Each buffer has room for `length` elements of any of the kernel's steps.
  LoopCalls(Emitter& emit, const ir::Kernel& kernel, int64_t length);

  llvm::Value* Buffer(int number);
  llvm::Value* MaskBuffer();

  // `address` is that of the loop, for a `kCallLoop`. With a `mask` of bytes, only those elements
  // are computed. Errors go to the emitter's `software_errors`.
  void Call(const ir::Kernel::Step& step, llvm::Value* address,
            llvm::ArrayRef<llvm::Value*> operands, llvm::Value* results, llvm::Value* count,
            llvm::Value* mask = nullptr);

 private:
  llvm::Value* NewBuffer();

  Emitter& emit_;
  int64_t bytes_;
  std::vector<llvm::Value*> buffers_;
  std::vector<llvm::Value*> unused_results_;
  llvm::Value* mask_ = nullptr;
};

}  // namespace stillframe::codegen::cpu
