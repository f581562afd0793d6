// Emits a kernel's calls of the host's elementwise loops, such as NumPy's inner loop for `exp`.
//
// Those loops work on arrays in memory, so this also provides the buffers on the stack that hold
// their operands and results. tiles.h decides what goes in each buffer.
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

  // For a `kCallLoop`, `address` is the address of the loop. If there is a `mask`, with a byte for
  // each element, only the selected elements are computed. Errors go to `Emitter::software_errors`.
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
