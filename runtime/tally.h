// Counts of what the runtime has done, by which tests see that an optimisation took effect.
#pragma once

#include <atomic>
#include <cstdint>

namespace stillframe::runtime {

struct Tally {
  std::atomic<int64_t> work;  // As counted for polls, where the trips in one vector are one.
  std::atomic<int64_t> tiled_kernels;        // Those that took turns with another.
  std::atomic<int64_t> parallel_iterations;  // Of loops, that ran on several threads.
  std::atomic<int64_t> parallel_jobs;        // Times that the pool's threads were called on.
  std::atomic<int64_t> pool_hits;            // Blocks that were used again.
  std::atomic<int64_t> shared_calls;         // Of a library, that were not made again.
  std::atomic<int64_t> host_operations;      // On Python's objects, that took no shortcut.
  std::atomic<int64_t> escaped_objects;      // Native ones, that were built for real.
};

inline Tally tally;

}  // namespace stillframe::runtime
