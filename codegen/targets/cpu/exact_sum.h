// The code in a kernel for one sum in NumPy's order. The terms gather on the stack. A few are added
// in line, and more by the runtime, a portion at a time; see runtime/kernels/pairwise_sum.h.
#pragma once

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"
#include "codegen/targets/cpu/error_checks.h"
#include "codegen/targets/cpu/short_sum.h"

namespace stillframe::codegen::cpu {

class ExactSum {
 public:
  // The most terms that may be kept between two calls of `Advance`.
  static constexpr int64_t kPortion = 512;

  // `report` is the kernel's `runtime::KernelReport`, or a null pointer.
  ExactSum(Emitter& emit, const ir::Kernel& kernel, ErrorChecks& checks, llvm::Value* count,
           llvm::Value* report);

  // `index` counts from the start of the present portion. Later terms replace any padding.
  void Keep(llvm::Value* index, llvm::Value* terms);
  // Ends a portion of that many terms.
  void Advance(llvm::Value* count);
  // In place of both: all the terms lie at this address.
  void TakeAll(llvm::Value* address);

  llvm::Value* is_short() const { return is_short_; }
  llvm::Value* Total();

 private:
  llvm::Value* Add(llvm::Value* terms, llvm::Value* count);

  Emitter& emit_;
  ErrorChecks& checks_;
  DType dtype_;
  runtime::SumOrder order_;
  llvm::Value* count_;
  ShortSum kept_;
  llvm::Value* is_short_;
  llvm::AllocaInst* state_;
  llvm::AllocaInst* kept_count_;
};

}  // namespace stillframe::codegen::cpu
