// Defines the description of a kernel that compiled code passes to the launcher.
//
// The launcher knows nothing of the IR, so it decides about threads, batches and scratch memory
// from this alone. The CPU's launcher and the device's firmware read the same layout.
#pragma once

#include <cstdint>

namespace stillframe::runtime {

// Says how the partial results of a reduction to one number are combined. With `kNone`, the kernel
// is not cut along a reduced loop. For the last two, see pairwise_sum.h.
enum class Combiner : int64_t {
  kNone,
  kAdd,
  kMultiply,
  kMinimum,
  kMaximum,
  kPairwiseSum,
  kBufferedSum
};

// What a kernel writes: a new array, an array that existed before, or only those elements of one
// that a mask selects.
enum class Writes : int64_t { kNew, kExisting, kMasked };

// Compiled code holds this as a constant, followed by one `ArrayInfo` for each array.
struct KernelInfo {
  static constexpr int64_t kEvenInPlace = 2;

  struct ArrayInfo {
    // This is 0 for an operand that only generates indices, and has no memory behind it.
    int64_t item_size;
    // This is 0, 1 or `kEvenInPlace`. The last means that the kernel cannot stop at an error and
    // may have to be repeated, so it must not overwrite even the very element that it has just
    // read.
    int64_t may_overlap_output;
  };

  int64_t rank;
  int64_t array_count;
  int64_t scalar_count;
  int64_t cost;           // The cost of one element, in units of about 12 ps.
  int64_t reduced_loops;  // A bit for each loop along which the output does not move.
  int64_t possible_errors;
  Writes writes;
  // Some input may overlap the output.
  int64_t may_overlap;
  // The kernel is a plain assignment from one 1-D array to another.
  int64_t is_vector_copy;
  // Some array has an arbitrary stride along the inner loop.
  int64_t is_strided;
  // The kernel cannot be part of a batch, unless it is summed in blocks (see
  // `Batch::CanRunByRows`).
  int64_t runs_alone;
  // A gather may read the output's memory. The last scalar says whether it may in this launch.
  int64_t gathers_from_output;
  // The kernel calls another library's loop. That may use the host, so it stays on the calling
  // thread.
  int64_t calls_foreign_loop;
  // The kernel adds rows into a contiguous vector, which the runtime clears first. The rows may be
  // summed in any grouping.
  int64_t regroups;
  Combiner combiner;
  int64_t output_dtype;

  const ArrayInfo* arrays() const { return reinterpret_cast<const ArrayInfo*>(this + 1); }
};

}  // namespace stillframe::runtime
