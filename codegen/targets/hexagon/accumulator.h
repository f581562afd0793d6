// A kernel's reduction of integers, lane by lane.
#pragma once

#include "codegen/targets/hexagon/vector_steps.h"

namespace stillframe::codegen::hexagon {

class Accumulator {
 public:
  // If the lanes will be folded, it does not matter which of them a term is added to.
  Accumulator(VectorLoop& loop, bool is_folded);

  // Runs the innermost of the reduced loops, whose body calls `Take` once.
  void For(llvm::Value* end, int step, llvm::function_ref<void(llvm::Value*)> body);
  void Take(VectorSteps& steps);
  // After a `Take` outside `For`.
  void FoldPartialSums();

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
  Lanes Masked(VectorSteps& steps, int step, int bytes, ir::Int128 padding);
  Lanes AddBytes(VectorSteps& steps, Lanes sum);

  VectorLoop& loop_;
  Emitter& emit_;
  int term_;
  DType dtype_;
  ir::Op op_;
  bool is_folded_;
  // The factors, if the dot-product instructions take them. A second of -1 stands for 1.
  std::optional<std::pair<int, int>> factors_;
  Hvx hvx_;
  Variable total_;
  Variable partial_;  // A sum of 64 bits is kept in 32 for as long as that cannot overflow.
};

}  // namespace stillframe::codegen::hexagon
