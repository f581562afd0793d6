// Moves the lanes of one loop between a kernel's arrays and registers.
//
// Loads read whole vectors, and a short store writes back what it found beyond its lanes. The
// device's heap has a margin for that, and runs one thread.
#pragma once

#include <map>

#include "codegen/targets/hexagon/hvx.h"
#include "codegen/targets/hexagon/nest_emitter.h"

namespace stillframe::codegen::hexagon {

class VectorMemory {
 public:
  // It prepares the kernel's tables, where it is made.
  VectorMemory(NestEmitter& emit, Hvx& hvx, const StepFacts& facts);

  // `count` is how many of the lanes exist, or null for all.
  Lanes Load(int64_t array, llvm::Value* address, llvm::Value* count);
  void Store(const Lanes& value, llvm::Value* address, llvm::Value* count);

  // Of a step that has a `TableIndex`. The indices have a unit each.
  Lanes LookUp(int step, const Lanes& indices);

 private:
  Registers LoadRegisters(llvm::Value* address, int count, int alignment);
  llvm::Value* Buffer(int registers);

  NestEmitter& emit_;
  Hvx& hvx_;
  const StepFacts& facts_;
  // Tells LLVM that a new output is apart from the inputs, so that it can overlap the trips.
  llvm::MDNode* inputs_ = nullptr;
  // For each byte of its items, a table has a register for every 128 of them.
  std::map<int, std::vector<Registers>> tables_;
};

}  // namespace stillframe::codegen::hexagon
