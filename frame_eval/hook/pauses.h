// Says when a thread's calls must run in CPython, even if they are decorated or accelerated.
//
// Capture pauses compilation while it calls Python code itself, and the Python package can do so
// too. A debugger, a profiler or coverage has the same effect, since it must see every line.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe {

// Adds to this thread's count of pauses. A negative number takes pauses away.
void AddPauses(int count);
bool IsPaused(const PyThreadState* thread);
// Whether this thread is paused or traced, or Python is shutting down.
bool MustRunInCPython();

}  // namespace stillframe
