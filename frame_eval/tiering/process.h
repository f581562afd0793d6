// Stops our threads when the process forks or exits.
//
// A child has only the thread that forked it, and Python warns if the parent had others. So `fork`
// waits for ours to end, and they start again when they are needed. At exit the sampler ends and
// the profiles are written, but nothing waits for LLVM.
#pragma once

namespace stillframe {

// Registers with `os.register_at_fork` and `atexit`. Returns false with an error set if it fails.
bool WatchProcess();

// It is false during a fork, and after the exit has begun. It needs the GIL.
bool MayStartThreads();

}  // namespace stillframe
