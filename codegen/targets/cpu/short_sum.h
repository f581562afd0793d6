// Emits the sum of a short row in line, in NumPy's order and so with exactly NumPy's bits.
//
// That order does not suit every width of vector, so the terms are first stored on the stack.
#pragma once

#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::cpu {

class ShortSum {
 public:
  // NumPy splits a longer row in halves, which this class does not do.
  static constexpr int64_t kMostTerms = 128;

  // The buffer has room for `capacity` terms, and the row has `length`.
  ShortSum(Emitter& emit, DType dtype, int64_t capacity, llvm::Value* length, int64_t most_terms);

  // Whether the row has at most `most_terms`.
  llvm::Value* applies() const { return applies_; }
  // Stores a vector of terms at the index `first`. Lanes past the end of the row are ignored later.
  void Keep(llvm::Value* first, llvm::Value* terms);
  llvm::Value* Total();
  // Adds in the order `runtime::SumOrder::kInLanes`. It reads up to the end of the last vector.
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
