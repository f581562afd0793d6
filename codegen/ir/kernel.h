// Defines the kernel IR: a rectangular loop nest with one output, independent of any target.
//
// Lowering makes a kernel of each fused array expression, and each target schedules and emits it in
// its own way. Extents, pointers and strides are arguments (see `runtime::KernelFunction`), so
// equal kernels share their machine code.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "codegen/ir/layout.h"
#include "codegen/ir/ops.h"
#include "runtime/kernels/pairwise_sum.h"

namespace stillframe::ir {

// The stride of an array along the innermost loop. A `kCounted` array is not in memory: its
// "addresses" are themselves the numbers that a `kCount` gives.
enum class InnerStride : uint8_t { kUnit, kZero, kAny, kCounted, kReversed };

struct Kernel {
  static constexpr int kUnknownStep = -1;
  static constexpr int kLongestKnownStep = 2;

  struct Array {
    DType dtype = DType::kFloat64;
    InnerStride inner = InnerStride::kUnit;
    bool may_overlap_output = false;
    // If the kernel accumulates, the loops along which this array's stride is 0.
    AxisSet still_loops = 0;
    // For the NPU only: the stride in items along each loop, or `kUnknownStep`.
    std::vector<int> steps = {};
    // For the NPU only: the bounds of the elements, if they are narrower than the dtype's.
    std::optional<std::pair<int64_t, int64_t>> range = {};

    auto operator<=>(const Array&) const = default;
  };

  // One value of the loop body. Operands are earlier steps.
  struct Step {
    // A `kElement` with an operand is a gather, and the operand is an offset in bytes. For
    // `kReduced`, see `ReducedStep`.
    enum class Kind : uint8_t { kConstant, kScalar, kElement, kApply, kReduced };

    Kind kind = Kind::kConstant;
    DType dtype = DType::kFloat64;
    // A constant's bits, the number of a scalar or an array, or the output of a `kCallLoop`.
    int64_t immediate = 0;
    Op op = Op::kCast;
    std::vector<int> operands = {};
    bool is_approximate = false;  // See `MathAttributes`.
    bool skips_untaken = false;   // See `SelectAttributes`.

    bool UsesHostLoop() const { return ir::UsesHostLoop(op, dtype, is_approximate); }
    bool CallsLoop() const { return op == Op::kCallLoop || UsesHostLoop(); }

    auto operator<=>(const Step&) const = default;
  };

  int rank = 1;               // The number of loops. Loop 0 is the outermost.
  std::vector<Array> arrays;  // The first is the output.
  std::vector<DType> scalars;
  std::vector<Step> steps;
  int result = 0;  // The step that is stored or combined.
  int mask = -1;   // If it names a step, the result is stored only where that step is true.

  // A reduction combines the results along `reduced_loops`.
  std::optional<Op> combine;
  AxisSet reduced_loops = 0;
  bool regroups = false;                                  // See `runtime::KernelInfo`.
  runtime::SumOrder sum_order = runtime::SumOrder::kAny;  // Along the innermost loops.
  bool gives_scalar = false;

  int row_length = 0;           // The innermost loop's extent, if that is short and constant.
  bool overwrites = false;      // The output is an existing array, and not a new one.
  bool is_vector_copy = false;  // A plain assignment from one 1-D array to another.

  bool gathers_from_output = false;  // See `runtime::KernelInfo`.
  bool calls_foreign_loop = false;
  // The floating-point flags alone do not tell which operation to warn about.
  bool has_ambiguous_errors = false;
  // It stops before it stores a result that had an error. A kernel with ambiguous errors needs that
  // if it overwrites its own input; see runtime/kernels/error_tracking.h.
  bool can_stop = false;

  // The number of the `kReduced` step, or -1. On the NPU, a reduction of integers is such a step,
  // which combines its operand along all the reduced loops, wherever they are in the nest. Later
  // steps go on from the total, and each element of the output is stored once.
  int ReducedStep() const;
  // How many of the innermost loops are reduced. These loops combine in registers.
  int InnerReducedLoops() const;
  // Whether an outer loop is reduced too. Such a loop combines into the output in memory, which
  // must start as the identity.
  bool Accumulates() const;
  // Whether the elements must be combined strictly from first to last.
  bool IsOrdered() const;

  bool Gathers() const;
  // Whether it fills a new array and can raise no error. If it is small, compiled code can then
  // call it directly, without the runtime.
  bool OnlyComputes() const;
  // Whether it reduces to one number, which is finite only if there was no arithmetic error.
  bool ShowsErrorsInResult() const;

  // For each step, the `kSelect` whose condition must be true for the step to be needed, or -1. A
  // select counts only if its steps cost enough to be worth skipping.
  std::vector<int> MaskedSteps() const;
  // For each step, whether it stays the same along the innermost loop.
  std::vector<bool> UniformSteps() const;
  uint32_t ErrorsOf(const Step& step) const;
  uint32_t PossibleErrors() const;
  // The cost of one element, in the units of ops.h.
  int Cost() const;

  auto operator<=>(const Kernel&) const = default;
};

// The identity element of `combine`, in the form of `Value::bits`.
int64_t IdentityBits(Op combine, DType dtype);

}  // namespace stillframe::ir
