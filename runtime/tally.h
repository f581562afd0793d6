// Counts what the runtime has done in the whole process.
//
// An optimisation changes no result, so tests read these counters to see that it has taken effect.
#pragma once

#include <atomic>
#include <cstdint>

namespace stillframe::runtime {

struct Tally {
  // The fuel consumed. The iterations that run in one vector count as one.
  std::atomic<int64_t> work;
  // Kernels that ran in a batch with at least one other.
  std::atomic<int64_t> tiled_kernels;
  // Iterations of loops that ran on several threads.
  std::atomic<int64_t> parallel_iterations;
  // Jobs that were given to the thread pool.
  std::atomic<int64_t> parallel_jobs;
  // Allocations that reused a block from the memory pool.
  std::atomic<int64_t> pool_hits;
  // Library calls that were skipped because an earlier result could be reused.
  std::atomic<int64_t> shared_calls;
  // Operations on Python objects that took no fast path.
  std::atomic<int64_t> host_operations;
  // Generic forms after which the region went on.
  std::atomic<int64_t> generic_forms;
  // Unboxed objects that had to be made into real ones.
  std::atomic<int64_t> escaped_objects;
};

inline Tally tally;

}  // namespace stillframe::runtime
