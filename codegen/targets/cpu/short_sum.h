// The sum of a short row, in NumPy's own order and so with its very bits. The order does not suit
// every width of vector, so the terms are kept on the stack first.
#pragma once

#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::cpu {

class ShortSum {
 public:
  // NumPy halves a longer row.
  static constexpr int64_t kMostTerms = 128;

  // It has room for `capacity` terms, and adds up to `most_terms`.
  ShortSum(Emitter& emit, DType dtype, int64_t capacity, llvm::Value* length, int64_t most_terms);

  llvm::Value* applies() const { return applies_; }
  // Lanes past the end of the row are ignored.
  void Keep(llvm::Value* first, llvm::Value* terms);
  llvm::Value* Total();
  // In `runtime::SumOrder::kInLanes`. It reads up to the end of the last vector.
  llvm::Value* TotalInLanes();
  llvm::Value* terms() const { return terms_; }

 private:
  llvm::Value* AddInPairs(llvm::Value* sums, int lanes);
  llvm::Value* Term(llvm::Value* index);
  llvm::Value* Add(llvm::Value* a, llvm::Value* b);

  Emitter& emit_;
  DType dtype_;
  llvm::Value* length_;
  llvm::Value* applies_;
  llvm::AllocaInst* terms_;
};

}  // namespace stillframe::codegen::cpu
