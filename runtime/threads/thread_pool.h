// The threads that share large kernels. They start on first use, and again in a forked child.
#pragma once

#include "absl/functional/function_ref.h"

namespace stillframe::runtime {

inline constexpr int kMaxThreads = 256;
inline constexpr int kMaxParts = 1024;

// The caller counts as one. The default is `AvailableCpus`, as it is when it is first needed.
int ThreadCount();
void SetThreadCount(int count);

// Calls `task(part)` once for each part in [0, parts), and returns when all have finished. Each
// thread starts with the same share every time, which keeps its data in its own cache, and then
// takes what others have not begun. While the pool serves another caller, this one works alone.
void ParallelFor(int threads, int parts, absl::FunctionRef<void(int)> task);

// Makes the threads that wait for the next job sleep at once, since others are about to need the
// CPUs.
void RestThreads();

}  // namespace stillframe::runtime
