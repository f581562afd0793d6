// Emits the steps of a kernel for one HVX vector.
//
// Wider lanes take more registers and more instructions. So each step is computed on demand, in the
// narrowest type that holds its range, or in only the low bytes that its user needs.
#pragma once

#include <map>

#include "codegen/targets/hexagon/vector_memory.h"

namespace stillframe::codegen::hexagon {

// The state that all vectors of one loop share.
struct VectorLoop {
  VectorLoop(NestEmitter& emitter, StepFacts known, int unit)
      : emit(emitter), facts(std::move(known)), hvx(emit, unit), memory(emit, hvx, facts) {}

  NestEmitter& emit;
  StepFacts facts;
  Hvx hvx;
  VectorMemory memory;
};

class VectorSteps {
 public:
  // The lanes begin at `first` along the row. `count` is how many exist, or null for all.
  VectorSteps(VectorLoop& loop, Place row, llvm::Value* first, llvm::Value* count);

  llvm::Value* count() const { return count_; }
  const Place& place() const { return place_; }
  // Supplies the value of the kernel's `kReduced` step.
  void SetReduced(Lanes value) { reduced_ = std::move(value); }
  void StoreResult();

  // Returns the step truncated or extended to lanes of `bytes`, or of the unit if that is larger.
  Lanes Get(int step, int bytes);
  // Returns `sum` plus the step, with an accumulating instruction if there is one.
  Lanes Added(const Lanes& sum, int step);

 private:
  // vector_steps.cc
  int AtLeast(int bytes, int least = 1) const { return std::max({bytes, least, hvx_.unit()}); }
  Container ContainerOf(const ir::Interval& range, int least = 1) const;
  Lanes Compute(int step, int bytes);
  Lanes Read(int step, int bytes);
  Lanes Apply(int step, int bytes);
  Lanes Multiply(const Lanes& a, const Lanes& b);
  Lanes Shift(ir::Op op, int step, int count, int bytes);
  Lanes Divide(int step, int bytes);
  Mask Compare(int step);
  Mask MaskOf(int step, int bytes);
  Lanes Clamped(int uniform, const ir::Interval& bounds, int bytes);

  // vector_idioms.cc. These use one instruction for several steps.
  std::optional<Lanes> Widening(int step, int bytes, const Lanes* sum = nullptr);
  std::optional<Lanes> AverageOrDistance(int step);
  Lanes Extremum(int step, Container container);
  Lanes Saturated(int step, Container container);
  Lanes SaturatedShift(int step, Container container);
  Lanes OnEach(const std::string& name, int a, int b, int bytes);
  llvm::Value* Repeated(int uniform, int bytes);

  VectorLoop& loop_;
  NestEmitter& emit_;
  const StepFacts& facts_;
  Hvx& hvx_;
  Place row_;
  Place place_;
  llvm::Value* count_;
  Lanes reduced_;
  // The values that have been emitted, by step and width. `Saturated` uses negative widths.
  std::map<std::pair<int, int>, Lanes> known_;
};

}  // namespace stillframe::codegen::hexagon
