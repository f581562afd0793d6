#define Py_BUILD_CORE_MODULE
#include "frame_eval/cpython/thread_state.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <vector>

#undef HAVE_STD_ATOMIC  // C's <stdatomic.h> is not C++; the builtins have the same layout.
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION != 12
#include <internal/pycore_ceval.h>
#endif

#include "frame_eval/cpython/loop_trap.h"

namespace stillframe::cpython {
namespace {

// These are offsets into `PyInterpreterState`.
ptrdiff_t evaluator_offset = 0;
ptrdiff_t filters_version_offset = 0;

template <typename Field>
Field& FieldAt(void* start, ptrdiff_t offset) {
  return *reinterpret_cast<Field*>(static_cast<char*>(start) + offset);
}

ptrdiff_t OffsetIn(const void* start, const void* field) {
  return static_cast<const char*>(field) - static_cast<const char*>(start);
}

// The words of a structure that lie within `reach` bytes of where the headers put a field.
std::span<uintptr_t> WordsAround(void* start, size_t size, const void* field, size_t reach) {
  const size_t offset = OffsetIn(start, field);
  const size_t first = offset - std::min(offset, reach);
  const size_t end = std::min(offset + reach, size);
  return {static_cast<uintptr_t*>(start) + (first / sizeof(uintptr_t)),
          (end - first) / sizeof(uintptr_t)};
}

std::span<uintptr_t> InterpreterWordsAround(PyInterpreterState* interpreter, const void* field) {
  constexpr size_t kReach = 4096;
  return WordsAround(interpreter, sizeof(*interpreter), field, kReach);
}

// Has CPython's setter store a known value, and searches for that value.
bool LocateEvaluator(PyInterpreterState* interpreter) {
  const FrameEvaluator marker = [](PyThreadState* thread, RawFrame* frame, int throwing) {
    return _PyEval_EvalFrameDefault(thread, frame, throwing);
  };
  const FrameEvaluator before = _PyInterpreterState_GetEvalFrameFunc(interpreter);
  _PyInterpreterState_SetEvalFrameFunc(interpreter, marker);
  const auto words =
      InterpreterWordsAround(interpreter, static_cast<const void*>(&interpreter->eval_frame));
  const auto found = std::ranges::find(words, std::bit_cast<uintptr_t>(marker));
  _PyInterpreterState_SetEvalFrameFunc(interpreter, before);
  if (found == words.end()) return false;
  evaluator_offset = OffsetIn(interpreter, &*found);
  return true;
}

// Announces a known number of changes to the warning filters, and searches for the one word that
// has gone up by that number.
bool LocateFiltersVersion(PyInterpreterState* interpreter) {
  const PyRef report = FindAttribute(FindModule("warnings").get(), "_filters_mutated");
  const auto words = InterpreterWordsAround(interpreter, &interpreter->warnings.filters_version);
  // Another thread may disturb an attempt.
  for (const uintptr_t changes : {5, 7, 11}) {
    const std::vector<uintptr_t> before(words.begin(), words.end());
    for (uintptr_t i = 0; report && i < changes; ++i)
      RetryIfInterrupted([&] { return PyObject_CallNoArgs(report.get()); });
    std::vector<uintptr_t*> counters;
    for (size_t i = 0; i < words.size(); ++i) {
      if (words[i] - before[i] == changes) counters.push_back(&words[i]);
    }
    if (counters.size() != 1) continue;
    filters_version_offset = OffsetIn(interpreter, counters[0]);
    // The word is known to be the right one only if it counts the next change too. The count is
    // then restored, or else warnings that have been shown once would be shown again.
    const uintptr_t counted = *counters[0];
    RetryIfInterrupted([&] { return PyObject_CallNoArgs(report.get()); });
    if (*counters[0] != counted + 1) continue;
    *counters[0] -= changes + 1;
    return true;
  }
  return false;
}

#if PY_MINOR_VERSION >= 12
PyObject* list_monitored_events = nullptr;

bool LocateMonitoring() {
  list_monitored_events = FindAttribute(PySys_GetObject("monitoring"), "_all_events").release();
  return list_monitored_events != nullptr;
}

// The version starts at 0, and changes whenever a tool asks for other events.
uint64_t MonitoringVersion(PyThreadState* thread) {
#if PY_MINOR_VERSION == 12
  return thread->interp->monitoring_version;
#else
  return __atomic_load_n(&thread->eval_breaker, __ATOMIC_RELAXED) & ~_PY_EVAL_EVENTS_MASK;
#endif
}

// Whether some tool of `sys.monitoring` wants events from all code.
bool HasGlobalMonitor(PyThreadState* thread) {
  static uint64_t known_version = 0;
  static bool has_monitor = false;
  const uint64_t version = MonitoringVersion(thread);
  if (version == known_version) return has_monitor;
  PyObject* raised = PyErr_GetRaisedException();
  const PyRef events =
      RetryIfInterrupted([] { return PyObject_CallNoArgs(list_monitored_events); });
  PyErr_SetRaisedException(raised);
  if (!events) return true;
  known_version = version;
  return has_monitor = PyObject_IsTrue(events.get()) != 0;
}
#else
bool LocateMonitoring() { return true; }
bool HasGlobalMonitor(PyThreadState* /*thread*/) { return false; }
#endif

#if PY_MINOR_VERSION >= 14
// These fields follow the public part of a thread's state, which has grown in patch releases.
struct StackLimits {
  uintptr_t top;
  uintptr_t soft;
  uintptr_t hard;
};
static_assert(offsetof(_PyThreadStateImpl, c_stack_hard_limit) ==
              offsetof(_PyThreadStateImpl, c_stack_top) + offsetof(StackLimits, hard));

ptrdiff_t stack_limits_offset = 0;

StackLimits& StackLimitsOf(PyThreadState* thread) {
  return FieldAt<StackLimits>(thread, stack_limits_offset);
}

// Searches for three descending addresses, of which the last two are a whole number of pages apart.
// It takes the first match, since the base of the stack may follow at the same distance.
bool LocateStackLimits(PyThreadState* thread) {
  constexpr size_t kReach = 72;
  constexpr uintptr_t kPage = 4096;
  constexpr uintptr_t kLargestMargin = uintptr_t{1} << 20;
  auto* state = reinterpret_cast<_PyThreadStateImpl*>(thread);
  const auto words = WordsAround(state, sizeof(*state), &state->c_stack_soft_limit, kReach);
  for (size_t i = 0; i + 2 < words.size(); ++i) {
    const StackLimits limits = {words[i], words[i + 1], words[i + 2]};
    const uintptr_t margin = limits.soft - limits.hard;
    if (limits.top <= limits.soft || limits.hard < kLargestMargin || margin == 0 ||
        margin > kLargestMargin || margin % kPage != 0)
      continue;
    stack_limits_offset = OffsetIn(thread, &words[i]);
    return true;
  }
  return false;
}
#else
bool LocateStackLimits(PyThreadState* /*thread*/) { return true; }
#endif

using InterpreterList = decltype(_PyRuntime.interpreters);

InterpreterList& Interpreters() {
#if PY_MINOR_VERSION <= 12
  return _PyRuntime.interpreters;
#else
  const uint64_t head = _PyRuntime.debug_offsets.runtime_state.interpreters_head;
  return FieldAt<InterpreterList>(&_PyRuntime, head - offsetof(InterpreterList, head));
#endif
}

#if PY_MINOR_VERSION <= 12
// It can be called without the GIL, so the result may be out of date, and must only be compared.
const void* HolderOfGil([[maybe_unused]] PyInterpreterState* interpreter) {
#if PY_MINOR_VERSION == 11
  return _PyThreadState_UncheckedGet();
#else
  const _gil_runtime_state& gil = *interpreter->ceval.gil;
  return __atomic_load_n(&gil.locked._value, __ATOMIC_SEQ_CST) != 0
             ? std::bit_cast<void*>(__atomic_load_n(&gil.last_holder._value, __ATOMIC_SEQ_CST))
             : nullptr;
#endif
}
#endif

// Checks the fields that are taken from the headers, or their neighbours, against known values.
bool HasExpectedFields(PyThreadState* thread) {
  const int limit = Py_GetRecursionLimit();
  if (thread->interp != PyInterpreterState_Get() || thread->id != PyThreadState_GetID(thread) ||
      thread->thread_id != PyThread_get_thread_ident() || RecursionLeft(thread) > limit ||
      Interpreters().main != PyInterpreterState_Main())
    return false;
#if PY_MINOR_VERSION <= 12
  // This vouches for the eval breaker and the request for the GIL, which are beside it, and for the
  // monitoring version before it.
  if (thread->interp->ceval.recursion_limit != limit || HolderOfGil(thread->interp) != thread)
    return false;
#else
  // The pointer to the GIL follows this limit.
  const auto& evaluation = thread->interp->ceval;
  if (evaluation.recursion_limit != limit || evaluation.gil->last_holder != thread ||
      evaluation.gil->locked != 1)
    return false;
#endif
#if PY_MINOR_VERSION == 11
  return thread->recursion_limit == limit;
#else
  return thread->py_recursion_limit == limit;
#endif
}

}  // namespace

const char* LocateThreadState() {
  PyThreadState* thread = PyThreadState_Get();
  if (!HasExpectedFields(thread)) return "the state of threads";
  if (!LocateStackLimits(thread)) return "the limits of the C stack";
  if (!LocateEvaluator(thread->interp)) return "the frame hook";
  if (!LocateFiltersVersion(thread->interp)) return "the state of warnings";
  if (!LocateMonitoring()) return "the state of `sys.monitoring`";
  return nullptr;
}

FrameEvaluator InstalledEvaluator(PyThreadState* thread) {
  return FieldAt<FrameEvaluator>(thread->interp, evaluator_offset);
}

// The field is written directly, since CPython's setter would discard the code of its own JIT.
void InstallEvaluator(PyThreadState* thread, FrameEvaluator evaluator) {
  FieldAt<FrameEvaluator>(thread->interp, evaluator_offset) = evaluator;
}

PyObject* Evaluate(FrameEvaluator evaluator, PyThreadState* thread, RawFrame* frame, int throwing) {
  return (evaluator != nullptr ? evaluator : _PyEval_EvalFrameDefault)(thread, frame, throwing);
}

bool IsTraced(PyThreadState* thread) {
  return (thread->c_tracefunc != nullptr && !IsTrap(thread->c_tracefunc)) ||
         thread->c_profilefunc != nullptr || HasGlobalMonitor(thread);
}

bool IsMonitored([[maybe_unused]] PyCodeObject* code) {
#if PY_MINOR_VERSION >= 12
  if (code->_co_monitoring == nullptr) return false;
  uint8_t tools = 0;
  for (const uint8_t of_event : code->_co_monitoring->local_monitors.tools) tools |= of_event;
  return tools != 0;
#else
  return false;
#endif
}

bool IsInterrupted(PyThreadState* thread) {
#if PY_MINOR_VERSION <= 12
  return __atomic_load_n(&thread->interp->ceval.eval_breaker._value, __ATOMIC_RELAXED) != 0;
#else
  return (__atomic_load_n(&thread->eval_breaker, __ATOMIC_RELAXED) & _PY_EVAL_EVENTS_MASK) != 0;
#endif
}

// `Py_AddPendingCall` would read the state of whichever thread has the GIL on 3.11.
bool AskMainThread([[maybe_unused]] PyInterpreterState* interpreter, int (*callback)(void*)) {
#if PY_MINOR_VERSION == 11
  return _PyEval_AddPendingCall(interpreter, callback, nullptr) == 0;
#else
  return Py_AddPendingCall(callback, nullptr) == 0;
#endif
}

// Any other thread would find the eval breaker set at each check, and could never clear it.
bool AlertMainThread([[maybe_unused]] const PyThreadState* main) {
#if PY_MINOR_VERSION <= 12
  if (HolderOfGil(main->interp) != main) return false;
  __atomic_store_n(&main->interp->ceval.eval_breaker._value, 1, __ATOMIC_SEQ_CST);
#endif
  return PY_MINOR_VERSION <= 12;
}

// It does what a thread does whose wait for the GIL has timed out.
bool AskForGil(PyInterpreterState* interpreter) {
#if PY_MINOR_VERSION <= 12
  const bool is_held = HolderOfGil(interpreter) != nullptr;
  __atomic_store_n(&interpreter->ceval.gil_drop_request._value, 1, __ATOMIC_SEQ_CST);
  __atomic_store_n(&interpreter->ceval.eval_breaker._value, 1, __ATOMIC_SEQ_CST);
#else
  _gil_runtime_state& gil = *interpreter->ceval.gil;
  pthread_mutex_lock(&gil.mutex);
  const bool is_held = gil.locked != 0;
  if (is_held)
    __atomic_fetch_or(&gil.last_holder->eval_breaker, _PY_GIL_DROP_REQUEST_BIT, __ATOMIC_SEQ_CST);
  pthread_mutex_unlock(&gil.mutex);
#endif
  return is_held;
}

#if PY_MINOR_VERSION <= 12
LockedThreads::LockedThreads()
    : is_locked_(PyThread_acquire_lock(Interpreters().mutex, NOWAIT_LOCK) != 0) {}

LockedThreads::~LockedThreads() {
  if (is_locked_) PyThread_release_lock(Interpreters().mutex);
}
#else
LockedThreads::LockedThreads()
    : is_locked_(
          __sync_bool_compare_and_swap(&Interpreters().mutex._bits, _Py_UNLOCKED, _Py_LOCKED)) {}

LockedThreads::~LockedThreads() {
  if (is_locked_) PyMutex_Unlock(&Interpreters().mutex);
}
#endif

std::vector<PyThreadState*> LockedThreads::List() const {
  std::vector<PyThreadState*> threads;
  for (PyThreadState* thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
       is_locked_ && thread != nullptr; thread = PyThreadState_Next(thread))
    threads.push_back(thread);
  return threads;
}

bool IsMainThread() { return syscall(SYS_gettid) == getpid(); }

long WarningFiltersVersion(PyThreadState* thread) {
  return FieldAt<long>(thread->interp, filters_version_offset);
}

PyRef SwapHandledException(PyThreadState* thread, PyRef exception) {
  if (PY_MINOR_VERSION >= 13 && exception.get() == Py_None) exception = {};
  PyObject* before = std::exchange(thread->exc_info->exc_value, exception.release());
  return before != nullptr ? PyRef::Steal(before) : PyRef::Borrow(Py_None);
}

#if PY_MINOR_VERSION == 12 || PY_MINOR_VERSION == 13
CallAllowance::CallAllowance(PyThreadState* thread) : thread_(thread) {
  constexpr int kEnough = 300;
  granted_ = std::max(kEnough - thread->c_recursion_remaining, 0);
  thread->c_recursion_remaining += granted_;
}
CallAllowance::~CallAllowance() { thread_->c_recursion_remaining -= granted_; }
#else
CallAllowance::CallAllowance(PyThreadState* thread) : thread_(thread) {}
CallAllowance::~CallAllowance() = default;
#endif

#if PY_MINOR_VERSION >= 14
intptr_t MoveStackLimit(PyThreadState* thread, uintptr_t stack_end) {
  const auto distance = static_cast<intptr_t>(StackLimitsOf(thread).hard - stack_end);
  RestoreStackLimit(thread, -distance);
  return distance;
}
void RestoreStackLimit(PyThreadState* thread, intptr_t distance) {
  StackLimits& limits = StackLimitsOf(thread);
  limits.top += distance;
  limits.soft += distance;
  limits.hard += distance;
}
#else
intptr_t MoveStackLimit(PyThreadState* /*thread*/, uintptr_t /*stack_end*/) { return 0; }
void RestoreStackLimit(PyThreadState* /*thread*/, intptr_t /*distance*/) {}
#endif

}  // namespace stillframe::cpython
