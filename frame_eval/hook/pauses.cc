#include "frame_eval/hook/pauses.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "frame_eval/cpython/thread_state.h"
#include "frame_eval/support/log.h"

namespace stillframe {
namespace {

// It has the id of a thread once for each of its pauses. The GIL guards it.
std::vector<uint64_t> paused_threads;

}  // namespace

void AddPauses(int count) {
  const PyThreadState* thread = PyThreadState_Get();
  for (; count > 0; --count) paused_threads.push_back(thread->id);
  for (; count < 0 && IsPaused(thread); ++count)
    paused_threads.erase(std::ranges::find(paused_threads, thread->id));
}

bool IsPaused(const PyThreadState* thread) {
  return std::ranges::count(paused_threads, thread->id) != 0;
}

bool MustRunInCPython() {
  // Finalisers still run during shutdown, when the modules that we need can no longer be imported.
  PyThreadState* thread = PyThreadState_Get();
  if (IsPaused(thread) || Py_IsInitialized() == 0) return true;
  if (!cpython::IsTraced(thread)) return false;
  static bool said = false;
  if (!std::exchange(said, true))
    Log(LogLevel::kInfo,
        "a debugger, a profiler or coverage is active, so functions run in the interpreter");
  return true;
}

}  // namespace stillframe
