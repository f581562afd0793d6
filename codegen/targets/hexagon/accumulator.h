// Emits a kernel's reduction of integers, with a running total in each lane of HVX vectors.
//
// NumPy sums integers in 64 bits, which HVX has to emulate. So small terms are summed in 32 bits
// for as long as that cannot overflow, and bytes use the dot-product instructions where they can.
#pragma once

#include "codegen/targets/hexagon/vector_steps.h"

namespace stillframe::codegen::hexagon {

class Accumulator {
 public:
  // `is_folded` says that all lanes will be combined into one number at the end. It then does not
  // matter which lane a term is added to.
  Accumulator(VectorLoop& loop, bool is_folded);

  // Emits the innermost of the reduced loops. `body` must call `Take` once.
  void For(llvm::Value* end, int step, llvm::function_ref<void(llvm::Value*)> body);
  // Combines one vector of terms into the total.
  void Take(VectorSteps& steps);
  // Adds the 32-bit partial sums to the total. It must follow a `Take` outside `For`.
  void FoldPartialSums();

  // These return the total of each lane, and the combination of all lanes.
  Lanes Total() { return Read(total_); }
  llvm::Value* Folded();

 private:
  struct Variable {
    int bytes = 0;
    llvm::SmallVector<llvm::AllocaInst*> registers;
  };

  Variable NewVariable(const Lanes& start);
  Lanes Read(const Variable& variable);
  void Write(const Variable& variable, const Lanes& value);
  // Returns the step, with `padding` in any lanes past the end of the row that would be folded in.
  Lanes Masked(VectorSteps& steps, int step, int bytes, ir::Int128 padding);
  Lanes AddBytes(VectorSteps& steps, Lanes sum);

  VectorLoop& loop_;
  Emitter& emit_;
  int term_;
  DType dtype_;
  ir::Op op_;
  bool is_folded_;
  // The steps whose product is the term, if the dot-product instructions can take them. If the
  // second is -1, the term is just the first.
  std::optional<std::pair<int, int>> factors_;
  Hvx hvx_;
  Variable total_;
  Variable partial_;  // The 32-bit partial sums. Its `bytes` is 0 if they are not used.
};

}  // namespace stillframe::codegen::hexagon
