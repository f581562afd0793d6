// Emits the code in a kernel that adds floats in NumPy's order, so that the sum has NumPy's bits.
//
// That order does not fit the kernel's vectors, so the terms are first stored in a buffer on the
// stack. A short sum is then added in line. A longer one is passed to the runtime a portion at a
// time; see runtime/kernels/pairwise_sum.h.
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

  // `count` is the number of terms. `report` is the kernel's `runtime::KernelReport`, which may be
  // a null pointer at run time.
  ExactSum(Emitter& emit, const ir::Kernel& kernel, ErrorChecks& checks, llvm::Value* count,
           llvm::Value* report);

  // Stores a vector of terms at `index`, counted from the start of the present portion. Later terms
  // overwrite its padding lanes.
  void Keep(llvm::Value* index, llvm::Value* terms);
  // Ends a portion of that many terms.
  void Advance(llvm::Value* count);
  // Replaces `Keep` and `Advance` if all the terms are already contiguous in memory.
  void TakeAll(llvm::Value* address);

  // Whether the sum is added in line.
  llvm::Value* is_short() const { return is_short_; }
  llvm::Value* Total();

 private:
  // Passes terms to the runtime, and returns how many are left over for the next call.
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
