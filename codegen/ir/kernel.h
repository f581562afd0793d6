// The kernel IR: a rectangular loop nest with one output, free of any target. Its extents, pointers
// and strides are arguments (see `runtime::KernelFunction`), so equal kernels share their code.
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

// How an array moves along the innermost loop.
// One that is `kCounted` is no memory: its addresses are the numbers that a `kCount` gives.
enum class InnerStride : uint8_t { kUnit, kZero, kAny, kCounted, kReversed };

struct Kernel {
  static constexpr int kUnknownStep = -1;
  static constexpr int kLongestKnownStep = 2;

  struct Array {
    DType dtype = DType::kFloat64;
    InnerStride inner = InnerStride::kUnit;
    bool may_overlap_output = false;
    AxisSet still_loops = 0;  // Those along which it does not move, if the kernel accumulates.
    // For the NPU alone: its stride in items along each loop, or `kUnknownStep`.
    std::vector<int> steps = {};
    std::optional<std::pair<int64_t, int64_t>> range =
        {};  // Likewise, if more is known than the dtype says.

    auto operator<=>(const Array&) const = default;
  };

  // One value of the loop body. Operands are earlier steps.
  struct Step {
    // An element with an operand lies that many bytes further on. For `kReduced`, see below.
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

  int rank = 1;               // Loops, from the outermost.
  std::vector<Array> arrays;  // The first is the output.
  std::vector<DType> scalars;
  std::vector<Step> steps;
  int result = 0;  // The step that is stored or combined.
  int mask = -1;   // If there is this step, a result is stored only where it is true.

  // A reduction combines the results along `reduced_loops`.
  std::optional<Op> combine;
  AxisSet reduced_loops = 0;
  bool regroups = false;                                  // See `runtime::KernelInfo`.
  runtime::SumOrder sum_order = runtime::SumOrder::kAny;  // Of its innermost loops.
  bool gives_scalar = false;

  int row_length = 0;           // Of the innermost loop, if that is short and constant.
  bool overwrites = false;      // The output existed before.
  bool is_vector_copy = false;  // A plain assignment from one 1-D array to another.

  bool gathers_from_output = false;  // See `runtime::KernelInfo`.
  bool calls_foreign_loop = false;
  // Its flags do not tell which operation to warn of. If it also overwrites its own input, it
  // must be able to stop at an error. See runtime/kernels/error_tracking.h.
  bool has_ambiguous_errors = false;
  bool can_stop = false;

  // On the NPU, a reduction of integers is a step: its operand combined along all the reduced
  // loops, wherever they stand. Later steps finish the element, which is stored once. -1 if none.
  int ReducedStep() const;
  // The innermost loops, if they are reduced, are combined in registers.
  int InnerReducedLoops() const;
  // Other reduced loops combine into the output, which must start as the identity.
  bool Accumulates() const;
  // Whether the elements must be combined strictly from first to last.
  bool IsOrdered() const;

  bool Gathers() const;
  // Whether it fills a new array and can raise nothing, so that a small one needs no launcher.
  bool OnlyComputes() const;
  // Whether it reduces to one number, which is finite only if there was no arithmetic error.
  bool ShowsErrorsInResult() const;

  // For each step, the `kSelect` under whose mask alone it is needed, or -1. Only for those whose
  // steps cost enough to be worth skipping.
  std::vector<int> MaskedSteps() const;
  // For each step, whether it stays the same along the innermost loop.
  std::vector<bool> UniformSteps() const;
  uint32_t ErrorsOf(const Step& step) const;
  uint32_t PossibleErrors() const;
  // Of one element, in the units of the op table.
  int Cost() const;

  auto operator<=>(const Kernel&) const = default;
};

// The bits, as in a constant, of the value that `combine` leaves others unchanged with.
int64_t IdentityBits(Op combine, DType dtype);

}  // namespace stillframe::ir
