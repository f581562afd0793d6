// Analyses the steps of a kernel for vectorisation along one of its loops.
//
// It finds the range of each step, and whether the step is the same in all lanes. NumPy's dtypes
// are often far wider than the numbers in them, and the ranges let HVX use narrower lanes, of which
// a register holds more. They also show where a special instruction gives NumPy's result.
#pragma once

#include <optional>
#include <vector>

#include "codegen/analysis/ranges.h"
#include "codegen/ir/kernel.h"

namespace stillframe::codegen::hexagon {

// An integer type that lanes can have.
struct Container {
  int bytes;
  bool is_signed;

  // The smallest type that holds the range. It is unsigned if it can be.
  static Container Holding(const ir::Interval& range);
  DType dtype() const;
  ir::Interval range() const { return ir::Interval::Of(dtype()); }
};

class StepFacts {
 public:
  // Vectors run along `loop`. If that is a reduced loop, the reduced step is uniform. `sum` is a
  // known range of the reduced step.
  StepFacts(const ir::Kernel& kernel, int loop, std::optional<ir::Interval> sum = {});

  const ir::Kernel& kernel() const { return kernel_; }
  int loop() const { return loop_; }
  const ir::Kernel::Step& operator[](int step) const { return kernel_.steps[step]; }

  const ir::Interval& Range(int step) const { return ranges_[step]; }
  bool Fits(int step, Container container) const { return Range(step).Within(container.range()); }
  // Whether the range covers the whole dtype, so that the result may have wrapped around.
  bool MayWrap(int step) const;
  // Whether the step is the same in all lanes, so that the scalar unit computes it.
  bool IsUniform(int step) const { return is_uniform_[step]; }
  std::optional<ir::Int128> Constant(int step) const;

  // Looks through the casts that change no value, and returns the step beneath them.
  int Uncast(int step) const;
  // Matches a step that applies `op` without wrapping, and returns its operands after `Uncast`.
  std::optional<std::pair<int, int>> MatchExact(ir::Op op, int step) const;
  // If a gather reads among the first 256 items of a contiguous table, returns the step that is its
  // index. Otherwise it returns -1.
  int TableIndex(int step) const;
  // The type in which a division by a constant is done.
  Container ContainerOfDivision(int step) const;

 private:
  ir::Interval RangeOfApplied(const ir::Kernel::Step& step) const;

  const ir::Kernel& kernel_;
  int loop_;
  std::vector<ir::Interval> ranges_;
  std::vector<bool> is_uniform_;
};

}  // namespace stillframe::codegen::hexagon
