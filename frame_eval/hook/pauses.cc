#include "frame_eval/hook/pauses.h"

#include <utility>

#include "frame_eval/cpython/thread_state.h"
#include "frame_eval/support/log.h"

namespace stillframe {
namespace {

// The total over all threads spares most calls a thread-local access.
int all_pauses = 0;
thread_local int own_pauses = 0;

}  // namespace

void AddPauses(int count) {
  all_pauses += count;
  own_pauses += count;
}

bool MustRunInCPython() {
  // Finalisers still run during shutdown, when the modules that we need can no longer be imported.
  if ((all_pauses > 0 && own_pauses > 0) || Py_IsInitialized() == 0) return true;
  if (!cpython::IsTraced(PyThreadState_Get())) return false;
  static bool said = false;
  if (!std::exchange(said, true))
    Log(LogLevel::kInfo,
        "a debugger, a profiler or coverage is active, so functions run in the interpreter");
  return true;
}

}  // namespace stillframe
