// Emits the loads, stores and table look-ups that move a loop's lanes between arrays and registers.
//
// A load always reads whole vectors, and a partial store writes back the old bytes beyond its
// lanes. That is safe because the device's heap has a margin at its ends, and there is one thread.
#pragma once

#include <map>

#include "codegen/targets/hexagon/hvx.h"
#include "codegen/targets/hexagon/nest_emitter.h"

namespace stillframe::codegen::hexagon {

class VectorMemory {
 public:
  // Loads the kernel's look-up tables into registers at the insertion point.
  VectorMemory(NestEmitter& emit, Hvx& hvx, const StepFacts& facts);

  // `count` is how many of the lanes exist, or null for all.
  Lanes Load(int64_t array, llvm::Value* address, llvm::Value* count);
  void Store(const Lanes& value, llvm::Value* address, llvm::Value* count);

  // Emits a gather that has a `TableIndex`. The lanes of `indices` are one unit wide.
  Lanes LookUp(int step, const Lanes& indices);

 private:
  Registers LoadRegisters(llvm::Value* address, int count, int alignment);
  llvm::Value* Buffer(int registers);

  NestEmitter& emit_;
  Hvx& hvx_;
  const StepFacts& facts_;
  // This alias scope tells LLVM that a new output is disjoint from the inputs, so that it can
  // overlap iterations.
  llvm::MDNode* inputs_ = nullptr;
  // The table of each gather, by step. It is split into a plane for each byte of an item, and a
  // plane has one register for every 128 items.
  std::map<int, std::vector<Registers>> tables_;
};

}  // namespace stillframe::codegen::hexagon
