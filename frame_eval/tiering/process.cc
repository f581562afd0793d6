#include "frame_eval/tiering/process.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "frame_eval/cpython/frame.h"
#include "frame_eval/cpython/loop_trap.h"
#include "frame_eval/support/gil.h"
#include "frame_eval/tiering/background.h"
#include "frame_eval/tiering/budget.h"
#include "frame_eval/tiering/held_frames.h"
#include "frame_eval/tiering/profile_store.h"
#include "frame_eval/tiering/sampler.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

// The GIL guards these.
int forks_under_way = 0;
bool is_exiting = false;
// The frame in which the main thread has called `os.fork`, until that call has returned.
std::optional<cpython::Frame> forking_frame;
Time forked_at;
int64_t looks_at_handlers = 0;

// Two threads may fork at once.
std::mutex* stopping = new std::mutex;

// CPython repeats a pending call that adds itself dozens of times in a row, so most calls are
// spared the walk over the stack.
bool IsInForkHandler() {
  PyThreadState* thread = PyThreadState_Get();
  const std::optional<cpython::Frame> current = cpython::Frame::Current(thread);
  if (current == forking_frame) return false;
  if (++looks_at_handlers % tuning::kLooksPerWalkAfterFork != 0) return true;
  return Clock::now() - forked_at < tuning::kFirstRest &&
         std::ranges::count(cpython::FramesOf(thread, tuning::kMostSampledFrames), forking_frame) !=
             0;
}

// Python counts the threads after it has run the handlers of `register_at_fork`, so ours must not
// start again until the frame that has called `os.fork` goes on.
int RestartAfterFork(void* /*unused*/) {
  if (IsInForkHandler() && Py_AddPendingCall(RestartAfterFork, nullptr) == 0) return 0;
  forking_frame.reset();
  ResumeSampler();
  return 0;
}

PyObject* BeforeFork(PyObject* /*self*/, PyObject* /*unused*/) {
  ++forks_under_way;
  {
    const ReleasedGil released;
    const std::scoped_lock lock(*stopping);
    StopBackground();
    StopSampler();
    runtime::StopWorkers();
  }
  Py_RETURN_NONE;
}

PyObject* AfterFork(PyObject* /*self*/, PyObject* /*unused*/) {
  --forks_under_way;
  if (!IsSampling()) Py_RETURN_NONE;
  PyThreadState* thread = PyThreadState_Get();
  forked_at = Clock::now();
  if (cpython::IsMainThread() &&
      (forking_frame.has_value() || Py_AddPendingCall(RestartAfterFork, nullptr) == 0)) {
    forking_frame = cpython::Frame::Current(thread);
  } else {
    ResumeSampler();
  }
  Py_RETURN_NONE;
}

// Python counts only the parent's threads, so the child's can start at once.
PyObject* AfterForkInChild(PyObject* /*self*/, PyObject* /*unused*/) {
  forks_under_way = 0;
  stopping = new std::mutex;
  ForgetFramesOfOtherThreads();
  // Nothing can be compiled without a budget, so samples would only slow the child. Without them,
  // nothing would remove the parent's trap.
  cpython::RemoveTrap(PyThreadState_Get());
  ResetSamplerInChild(OpenBudgetInChild());
  ResumeSampler();
  Py_RETURN_NONE;
}

PyObject* AtExit(PyObject* /*self*/, PyObject* /*unused*/) {
  is_exiting = true;
  {
    const ReleasedGil released;
    const std::scoped_lock lock(*stopping);
    StopSampler();
  }
  WriteProfiles();
  Py_RETURN_NONE;
}

}  // namespace

bool WatchProcess() {
  static std::array<PyMethodDef, 4> handlers = {{{"before_fork", BeforeFork, METH_NOARGS},
                                                 {"after_fork", AfterFork, METH_NOARGS},
                                                 {"in_child", AfterForkInChild, METH_NOARGS},
                                                 {"at_exit", AtExit, METH_NOARGS}}};
  const auto handler = [](int index) { return PyCFunction_New(&handlers[index], nullptr); };
  const PyRef posix = PyRef::Steal(PyImport_ImportModule("posix"));
  const PyRef atexit = PyRef::Steal(posix ? PyImport_ImportModule("atexit") : nullptr);
  const PyRef at_fork =
      PyRef::Steal(atexit ? PyObject_GetAttrString(posix.get(), "register_at_fork") : nullptr);
  const PyRef keywords =
      PyRef::Steal(at_fork ? Py_BuildValue("{sNsNsN}", "before", handler(0), "after_in_parent",
                                           handler(1), "after_in_child", handler(2))
                           : nullptr);
  return keywords &&
         PyRef::Steal(PyObject_VectorcallDict(at_fork.get(), nullptr, 0, keywords.get())) &&
         PyRef::Steal(PyObject_CallMethod(atexit.get(), "register", "N", handler(3)));
}

bool MayStartThreads() { return forks_under_way == 0 && !is_exiting; }

}  // namespace stillframe
