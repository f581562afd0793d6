// How compiled code describes a kernel to what launches it, on the CPU or on a device.
#pragma once

#include <cstdint>

namespace stillframe::runtime {

// For the last two, see pairwise_sum.h.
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
    int64_t item_size;  // 0 if it only counts, and is no memory.
    // `kEvenInPlace` says that the kernel cannot stop at an error, and so must not overwrite even
    // the very elements that it reads.
    int64_t may_overlap_output;
  };

  int64_t rank;
  int64_t array_count;
  int64_t scalar_count;
  int64_t cost;           // Of one element, in units of about 12 ps.
  int64_t reduced_loops;  // A bit for each loop along which the output does not move.
  int64_t possible_errors;
  Writes writes;
  int64_t may_overlap;          // Some input may overlap the output.
  int64_t is_vector_copy;       // A plain assignment from one 1-D array to another.
  int64_t is_strided;           // Along the inner loop, for some array.
  int64_t runs_alone;           // It cannot be part of a batch.
  int64_t gathers_from_output;  // The last scalar says whether it really may.
  int64_t calls_foreign_loop;   // One that may use the host, and so stays on the calling thread.
  // It adds rows to a contiguous vector that the runtime clears, and they may be grouped at will.
  int64_t regroups;
  Combiner combiner;
  int64_t output_dtype;

  const ArrayInfo* arrays() const { return reinterpret_cast<const ArrayInfo*>(this + 1); }
};

}  // namespace stillframe::runtime
