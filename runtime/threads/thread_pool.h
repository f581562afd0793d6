// Provides the worker threads that run large kernels and loops in parallel.
//
// There is one pool for the process. Its threads start on first use, and again in a forked child.
// They spin briefly between jobs, because waking a thread can take as long as a kernel does.
#pragma once

#include "absl/functional/function_ref.h"

namespace stillframe::runtime {

inline constexpr int kMaxThreads = 256;
inline constexpr int kMaxParts = 1024;

// The count includes the calling thread. Its default is the value of `AvailableCpus` at first use.
int ThreadCount();
void SetThreadCount(int count);

// Calls `task(part)` once for each part in [0, parts), and returns when all have finished. Each
// thread starts with the same share every time, which keeps its data in its own cache, and then
// takes what others have not begun. While the pool serves another caller, this one works alone.
void ParallelFor(int threads, int parts, absl::FunctionRef<void(int)> task);

// Makes idle workers stop spinning and sleep, because another library's threads are about to need
// the CPUs.
void PutWorkersToSleep();

// Ends the workers, unless the pool is serving a caller. The next job starts them again.
void StopWorkers();

}  // namespace stillframe::runtime
