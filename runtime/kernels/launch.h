// Runs a compiled loop nest: on several threads if it is large, and through scratch memory if its
// output overlaps an input.
#pragma once

#include <cstdint>

#include "runtime/call_context.h"

namespace stillframe::runtime {

// A kernel's arguments are its extents, then for each array a pointer and one stride in bytes per
// loop, then its scalars. The first array is the output. Any box of the nest is therefore run by
// the same code with other pointers and extents. Returns the errors that it found in software.
using KernelFunction = uint32_t (*)(const int64_t* arguments);

// How the partial results of a reduction to one number are combined.
enum class Combiner : int64_t { kNone, kAdd, kMultiply, kMinimum, kMaximum };

// Compiled code holds this as a constant, followed by one `ArrayInfo` for each array.
struct KernelInfo {
  struct ArrayInfo {
    int64_t item_size;
    int64_t may_overlap_output;
  };

  int64_t rank;
  int64_t array_count;
  int64_t scalar_count;
  int64_t cost;           // Of one element, in units of about 12 ps.
  int64_t reduced_loops;  // A bit for each loop along which the output does not move.
  int64_t possible_errors;
  int64_t overwrites;           // The output is an array that existed before.
  int64_t may_overlap;          // Some input may overlap the output.
  int64_t is_vector_copy;       // A plain assignment from one 1-D array to another.
  int64_t gathers_from_output;  // The last scalar says whether it really may.
  int64_t calls_foreign_loop;   // One that may use the host, and so stays on the calling thread.
  Combiner combiner;
  int64_t output_dtype;

  const ArrayInfo* arrays() const { return reinterpret_cast<const ArrayInfo*>(this + 1); }
};

// Returns the work done, in the units of `cost`, or -1 if it failed and changed nothing that
// existed before.
int64_t Launch(CallContext* context, KernelFunction kernel, const KernelInfo* info,
               const int64_t* arguments, int64_t site);

// Work above this lets the host's other threads run.
inline constexpr int64_t kLongWork = 20'000'000;

}  // namespace stillframe::runtime
