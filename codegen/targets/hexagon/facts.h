// What is known of each step of a kernel, given the loop that vectors run along.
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

  // The smallest, and unsigned if it can be.
  static Container Holding(const ir::Interval& range);
  DType dtype() const;
  ir::Interval range() const { return ir::Interval::Of(dtype()); }
};

class StepFacts {
 public:
  // `sum` bounds the reduced step. If the loop is a reduced one, that step is one number.
  StepFacts(const ir::Kernel& kernel, int loop, std::optional<ir::Interval> sum = {});

  const ir::Kernel& kernel() const { return kernel_; }
  int loop() const { return loop_; }
  const ir::Kernel::Step& operator[](int step) const { return kernel_.steps[step]; }

  // NumPy's dtypes are often far wider than the numbers in them, and narrow lanes are more lanes.
  const ir::Interval& Range(int step) const { return ranges_[step]; }
  bool Fits(int step, Container container) const { return Range(step).Within(container.range()); }
  bool MayWrap(int step) const;
  // The same in all lanes, and so the scalar unit's work.
  bool IsUniform(int step) const { return is_uniform_[step]; }
  std::optional<ir::Int128> Constant(int step) const;

  // Past the casts that change no number.
  int Uncast(int step) const;
  // The operands, uncast, if the step is that op and does not wrap.
  std::optional<std::pair<int, int>> Exactly(ir::Op op, int step) const;
  // The index of a gather from a contiguous table of which it reaches at most 256 items, or -1.
  int TableIndex(int step) const;
  // What a division by a constant is done in.
  Container ContainerOfDivision(int step) const;

 private:
  ir::Interval RangeOfApplied(const ir::Kernel::Step& step) const;

  const ir::Kernel& kernel_;
  int loop_;
  std::vector<ir::Interval> ranges_;
  std::vector<bool> is_uniform_;
};

}  // namespace stillframe::codegen::hexagon
