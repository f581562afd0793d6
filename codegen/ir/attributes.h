// The attributes of nodes: what an operation needs to know that is fixed at compile time.
//
// Each operation has one struct of attributes, which its row in ops.h names. `Fields` lists the
// members of a struct for the printer and the parser. A member that is visited with `Always` is
// printed even if it has its default value.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "codegen/ir/layout.h"
#include "codegen/ir/ops.h"
#include "runtime/kernels/dot.h"
#include "runtime/kernels/pairwise_sum.h"
#include "runtime/memory/tape.h"

namespace stillframe::ir {

// What a cast means to differentiation. The other passes ignore it.
enum class CastRole : uint8_t {
  kPlain,
  kStopGradient,  // The result counts as a constant.
  kMaybeView,     // NumPy might have given a view in place of this copy.
};

enum class CoreFunction : uint8_t { kSolve, kInverse, kDeterminant, kCholesky, kFourier };

enum class HostRole : uint8_t {
  kObjects,      // Any work on Python objects that is not listed below.
  kLookup,       // It only reads an item or a variable.
  kLibraryCall,  // NumPy or SciPy makes a call.
  kRandomDraw,
  kOffloaded,  // The CPU runs a node that the NPU lacks. The node's label says why.
};

// The functions of the runtime that take the place of array operations without being kernels.
enum class Routine : uint8_t { kMatmul, kVectorProduct, kCompress, kCoreLoop };

// For an operation that has no attributes.
struct NoAttributes {
  void Fields(auto&) {}
  bool operator==(const NoAttributes&) const = default;
};

struct MathAttributes {
  // It uses our own form, which is faster than NumPy's loop but may differ in the last bits.
  bool is_approximate = false;

  void Fields(auto& visit) { visit("approximate", is_approximate); }
  bool operator==(const MathAttributes&) const = default;
};

struct SelectAttributes {
  // For scalars: the condition is as good as random, so this must not become a branch.
  bool is_unpredictable = false;
  // For arrays: the first choice raises nothing where it is not taken, so it need not be computed
  // there.
  bool skips_untaken = false;

  void Fields(auto& visit) {
    visit("unpredictable", is_unpredictable);
    visit("skips_untaken", skips_untaken);
  }
  bool operator==(const SelectAttributes&) const = default;
};

struct CastAttributes {
  CastRole role = CastRole::kPlain;

  void Fields(auto& visit) { visit("role", role); }
  bool operator==(const CastAttributes&) const = default;
};

struct GatherAttributes {
  // For each axis of the source, the result's axis that runs along it, or `kIndexed`.
  Axes axes = {};

  void Fields(auto& visit) { visit.Always("axes", axes); }
  bool operator==(const GatherAttributes&) const = default;
};

struct UfuncLoopAttributes {
  // The ufunc's name, by which its derivative is found.
  std::string ufunc = {};
  // Which of the loop's arrays is the result. Its inputs count too.
  int output = 0;
  // The ufunc is from another library than NumPy, so it may have effects.
  bool is_foreign = false;

  void Fields(auto& visit) {
    visit.Always("ufunc", ufunc);
    visit.Always("output", output);
    visit("foreign", is_foreign);
  }
  bool operator==(const UfuncLoopAttributes&) const = default;
};

struct AssumeAttributes {
  // Both bounds are inclusive.
  int64_t low = 0;
  int64_t high = 0;

  void Fields(auto& visit) {
    visit.Always("low", low);
    visit.Always("high", high);
  }
  bool operator==(const AssumeAttributes&) const = default;
};

struct MathCallAttributes {
  // Its name in the runtime's import table, without the prefix and the dtype.
  std::string function = {};

  void Fields(auto& visit) { visit.Always("function", function); }
  bool operator==(const MathCallAttributes&) const = default;
};

struct ViewAttributes {
  // For each axis of the view, the source's axis that it runs along, or `ViewMap::kNewAxis`.
  Axes source_axes = {};

  void Fields(auto& visit) { visit.Always("source_axes", source_axes); }
  bool operator==(const ViewAttributes&) const = default;
};

struct StrideAttributes {
  int axis = 0;

  void Fields(auto& visit) { visit.Always("axis", axis); }
  bool operator==(const StrideAttributes&) const = default;
};

struct CoreLoopAttributes {
  CoreFunction function = CoreFunction::kSolve;
  // The arithmetic errors on which the call fails.
  uint32_t errors = 0;
  // How many leading axes the operands and the result have in common.
  int batch_rank = 0;
  // How many operands after the loop's address are lengths of core axes.
  int extent_count = 0;
  // For an FFT: the result's axis that the loop takes for its last.
  int transformed_axis = -1;

  void Fields(auto& visit) {
    visit.Always("function", function);
    visit("errors", errors);
    visit("batch_rank", batch_rank);
    visit.Always("extent_count", extent_count);
    visit("transformed_axis", transformed_axis);
  }
  bool operator==(const CoreLoopAttributes&) const = default;
};

struct NewAttributes {
  bool is_zeroed = false;

  void Fields(auto& visit) { visit("zeroed", is_zeroed); }
  bool operator==(const NewAttributes&) const = default;
};

struct ReduceAttributes {
  Op combine = Op::kAdd;
  AxisSet axes = 0;
  // Even the terms along an outer axis may be added in any order.
  bool regroups = false;
  // For a sum of floats: the order that NumPy would add its terms in.
  runtime::SumOrder sum_order = runtime::SumOrder::kAny;
  // Set if the sum stands for a dot product; see passes/choose_products.h.
  runtime::DotKind dot = runtime::DotKind::kNone;

  void Fields(auto& visit) {
    visit.Always("combine", combine);
    visit.Always("axes", axes);
    visit("regroups", regroups);
    visit("sum_order", sum_order);
    visit("dot", dot);
  }
  bool operator==(const ReduceAttributes&) const = default;
};

struct MatmulAttributes {
  // Those of the last two axes that stand for a vector's missing axis, and that the result lacks.
  AxisSet dropped_axes = 0;
  runtime::DotKind dot = runtime::DotKind::kNone;

  void Fields(auto& visit) {
    visit("dropped_axes", dropped_axes);
    visit("dot", dot);
  }
  bool operator==(const MatmulAttributes&) const = default;
};

struct AccessAttributes {
  static constexpr int kNoCell = -2;
  // For a load of one fixed element. A vector that writes to that element must give up.
  static constexpr int kWatched = -1;

  // In a vectorised loop: the delayed store that this access belongs to; see `VectorizeAttributes`.
  int cell = kNoCell;

  void Fields(auto& visit) { visit("cell", cell); }
  bool operator==(const AccessAttributes&) const = default;
};

struct TapeAttributes {
  runtime::TapeAction action = runtime::TapeAction::kPush;

  void Fields(auto& visit) { visit.Always("action", action); }
  bool operator==(const TapeAttributes&) const = default;
};

struct CheckAttributes {
  // What follows may be computed before the check has passed; see passes/sink_checks.h.
  bool can_wait = false;

  void Fields(auto& visit) { visit("can_wait", can_wait); }
  bool operator==(const CheckAttributes&) const = default;
};

struct ReportIfAttributes {
  uint32_t errors = 0;

  void Fields(auto& visit) { visit.Always("errors", errors); }
  bool operator==(const ReportIfAttributes&) const = default;
};

struct ReportResultAttributes {
  // The operation that has computed the result.
  Op op = Op::kAdd;

  void Fields(auto& visit) { visit.Always("op", op); }
  bool operator==(const ReportResultAttributes&) const = default;
};

struct HostAttributes {
  // The number by which the host knows the operation.
  int operation = 0;
  HostRole role = HostRole::kObjects;
  // It writes to no array.
  bool keeps_arrays = false;
  // It takes an array's bits as they are, as `ndarray.view` does, which would lose derivatives.
  bool exposes_bits = false;

  void Fields(auto& visit) {
    visit.Always("operation", operation);
    visit("role", role);
    visit("keeps_arrays", keeps_arrays);
    visit("exposes_bits", exposes_bits);
  }
  bool operator==(const HostAttributes&) const = default;
};

struct PollAttributes {
  // Passes may add guesses about the loop, which leave by this poll's snapshot.
  bool may_speculate = false;
  // Unless it is negative, the loop counts its iterations in this element of
  // `CallContext::iterations`, so that the host can time them.
  int counter = -1;

  void Fields(auto& visit) {
    visit("may_speculate", may_speculate);
    visit("counter", counter);
  }
  bool operator==(const PollAttributes&) const = default;
};

struct VectorizeAttributes {
  // How many vectors run side by side, to hide the latency of an inner loop.
  int vectors = 1;
  // Otherwise each stored element is a cell, which is held in a register and written at the end of
  // the iteration. Until then, the iteration can be given up and left to scalar code.
  bool stores_at_once = false;
  // Under `fastmath`, the lanes of a sum may be added in any order.
  bool regroups_sums = false;

  void Fields(auto& visit) {
    visit("vectors", vectors);
    visit("stores_at_once", stores_at_once);
    visit("regroups_sums", regroups_sums);
  }
  bool operator==(const VectorizeAttributes&) const = default;
};

struct ParallelForAttributes {
  // No iteration can leave the loop early, so nothing has to be saved in order to undo a round.
  bool is_certain = false;

  void Fields(auto& visit) { visit("certain", is_certain); }
  bool operator==(const ParallelForAttributes&) const = default;
};

struct IfAttributes {
  bool is_else_rare = false;

  void Fields(auto& visit) { visit("else_rare", is_else_rare); }
  bool operator==(const IfAttributes&) const = default;
};

struct AllocateAttributes {
  // The last operand is a buffer that is about to die, whose memory this one may take.
  bool may_reuse = false;

  void Fields(auto& visit) { visit("may_reuse", may_reuse); }
  bool operator==(const AllocateAttributes&) const = default;
};

struct RoutineAttributes {
  Routine routine = Routine::kMatmul;
  // For a product of matrices.
  runtime::DotKind dot = runtime::DotKind::kNone;

  void Fields(auto& visit) {
    visit.Always("routine", routine);
    visit("dot", dot);
  }
  bool operator==(const RoutineAttributes&) const = default;
};

struct DataAttributes {
  // It points to `runtime::Buffer::start`, the lowest address, and not to the first element.
  bool is_start = false;

  void Fields(auto& visit) { visit("start", is_start); }
  bool operator==(const DataAttributes&) const = default;
};

using Attributes =
    std::variant<NoAttributes, MathAttributes, SelectAttributes, CastAttributes, GatherAttributes,
                 UfuncLoopAttributes, AssumeAttributes, MathCallAttributes, ViewAttributes,
                 StrideAttributes, CoreLoopAttributes, NewAttributes, ReduceAttributes,
                 MatmulAttributes, AccessAttributes, TapeAttributes, CheckAttributes,
                 ReportIfAttributes, ReportResultAttributes, HostAttributes, PollAttributes,
                 VectorizeAttributes, ParallelForAttributes, IfAttributes, AllocateAttributes,
                 RoutineAttributes, DataAttributes>;

// The operation's struct, with its default values.
Attributes DefaultAttributes(Op op);

}  // namespace stillframe::ir
