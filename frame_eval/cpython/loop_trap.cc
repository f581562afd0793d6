#include "frame_eval/cpython/loop_trap.h"

#include <frameobject.h>

#include <algorithm>
#include <map>

namespace stillframe::cpython {
namespace {

// A thread's state may be allocated where that of a dead thread was, but its id is new.
using ThreadId = uint64_t;

// The GIL guards these.
std::map<ThreadId, LoopTrap>& Traps() {
  static auto* const traps = new std::map<ThreadId, LoopTrap>;
  return *traps;
}
std::chrono::nanoseconds time_lost_to_traps;

// The handler may run any Python code, which must not count as a part of a trace function.
bool Fire(const LoopTrap& trap, Frame frame, int unit) {
  PyThreadState_LeaveTracing(frame.thread());
  const bool is_fine = trap.handler(frame, unit);
  PyThreadState_EnterTracing(frame.thread());
  return is_fine;
}

bool FiresAt(const LoopTrap& trap, int unit) { return std::ranges::count(trap.units, unit) != 0; }

#if PY_MINOR_VERSION == 11
// What a line loses by being traced and so not specialised, what a call loses, and what it costs to
// fire. The unit is the time of a lookup, so that the figures hold on faster and slower machines.
constexpr double kCostOfTracedLine = 4;
constexpr double kCostOfTracedCall = 8;
constexpr double kCostOfFiring = 7;
std::chrono::duration<double, std::nano> time_of_lookup;

void TimeLookups() {
  constexpr int kLookups = 64;
  time_of_lookup = std::chrono::microseconds(1);
  // The thread may be held up in one of the rounds.
  for (int round = 0; round < 3; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kLookups; ++i) Py_XDECREF(PyObject_GetAttr(Py_None, Name<"__class__">()));
    time_of_lookup = std::min<decltype(time_of_lookup)>(
        time_of_lookup, (std::chrono::steady_clock::now() - start) / double{kLookups});
  }
}

void Charge(double cost) {
  time_lost_to_traps += std::chrono::duration_cast<std::chrono::nanoseconds>(cost * time_of_lookup);
}

// How many lines in a row may be traced outside the loop, in case the frame comes back to it.
constexpr int kMostLinesOutsideLoop = 1000;
int lines_outside_loop = 0;

int TraceUntilHead(PyObject* unused, PyFrameObject* object, int event, PyObject* argument);

// It leaves the program's own trace function alone.
void SwitchTracing(PyThreadState* thread, bool on) {
  if (thread->c_tracefunc != nullptr && !IsTrap(thread->c_tracefunc)) return;
  thread->c_tracefunc = on ? TraceUntilHead : nullptr;
  // These two work out whether the evaluation loop has to trace.
  PyThreadState_EnterTracing(thread);
  PyThreadState_LeaveTracing(thread);
}

// Returns an object that switches tracing on again when it dies. It serves as the `f_trace` of a
// frame, so it can be called, in case the program starts to trace.
PyObject* NewReturnSignal() {
  static PyTypeObject type = {
      .ob_base = {PyObject_HEAD_INIT(nullptr) 0},
      .tp_name = "stillframe.ReturnSignal",
      .tp_basicsize = sizeof(PyObject),
      .tp_dealloc =
          [](PyObject* self) {
            PyObject_Free(self);
            PyThreadState* thread = PyThreadState_Get();
            if (TrapOf(thread) != nullptr) SwitchTracing(thread, true);
          },
      .tp_call = [](PyObject*, PyObject*, PyObject*) { return Py_NewRef(Py_None); },
      .tp_flags = Py_TPFLAGS_DEFAULT};
  return PyType_Ready(&type) == 0 ? PyObject_New(PyObject, &type) : nullptr;
}

// Lets the callees of the trap's frame run at full speed, until the outermost of them returns. A
// generator's frame outlives its turn, so it cannot give that signal.
void StepOverCallees(PyThreadState* thread, PyFrameObject* innermost, const PyObject* code) {
  Charge(kCostOfTracedCall);
  PyRef callee;
  PyRef next = PyRef::Borrow(AsObject(innermost));
  while (next) {
    auto* object = reinterpret_cast<PyFrameObject*>(next.get());
    const Frame frame = Frame::Of(thread, object);
    if (AsObject(frame.code()) == code) break;
    Charge(kCostOfTracedLine);
    if (!frame.BelongsToGenerator()) callee = next;
    next = PyRef::Steal(AsObject(PyFrame_GetBack(object)));
  }
  if (!next) {
    RemoveTrap(thread);
  } else if (callee &&
             PyRef::Steal(PyObject_GetAttr(callee.get(), Name<"f_trace">())).get() == Py_None) {
    const PyRef signal = PyRef::Steal(NewReturnSignal());
    if (signal && PyObject_SetAttr(callee.get(), Name<"f_trace">(), signal.get()) == 0)
      SwitchTracing(thread, false);
  } else if (callee) {
    SwitchTracing(thread, false);  // It has the signal already.
  }
  PyErr_Clear();
}

int TraceUntilHead(PyObject* /*unused*/, PyFrameObject* object, int event, PyObject* /*argument*/) {
  PyThreadState* thread = PyThreadState_Get();
  const LoopTrap* trap = TrapOf(thread);
  Frame frame = Frame::Of(thread, object);
  if (trap == nullptr) {
    SwitchTracing(thread, false);
  } else if (AsObject(frame.code()) != trap->code.get()) {
    if (event == PyTrace_CALL || event == PyTrace_LINE)
      StepOverCallees(thread, object, trap->code.get());
  } else if (event == PyTrace_LINE) {
    Charge(kCostOfTracedLine);
    const bool is_in_loop = frame.unit() >= trap->first_unit && frame.unit() <= trap->last_unit;
    lines_outside_loop = is_in_loop ? 0 : lines_outside_loop + 1;
    if (lines_outside_loop > kMostLinesOutsideLoop) {
      lines_outside_loop = 0;
      RemoveTrap(thread);
      return 0;
    }
    if (!FiresAt(*trap, frame.unit())) return 0;
    Charge(kCostOfFiring);
    frame.ForgetTracedLine();
    return Fire(*trap, frame, frame.unit()) ? 0 : -1;
  }
  return 0;
}

bool StartWatching(PyThreadState* thread, PyObject* /*code*/) {
  TimeLookups();
  SwitchTracing(thread, true);
  return true;
}

// A thread that is null has ended.
void StopWatching(PyThreadState* thread, PyObject* /*code*/) {
  if (thread != nullptr) SwitchTracing(thread, false);
}

#else
constexpr std::chrono::nanoseconds kTimeOfJumpEvent{70};

// These are the numbers that no kind of tool is meant to take.
constexpr std::array kSpareTools = {4, 3};
constexpr int kNoTool = -1;
int tool = kNoTool;

// Calls a function of `sys.monitoring`, and returns whether that has worked.
template <typename... Arguments>
bool CallMonitoring(const char* function, const char* format, Arguments... arguments) {
  PyObject* monitoring = PySys_GetObject("monitoring");
  const PyRef result = PyRef::Steal(
      monitoring != nullptr ? PyObject_CallMethod(monitoring, function, format, arguments...)
                            : nullptr);
  if (!result) DropError();
  return static_cast<bool>(result);
}

constexpr int kJumpEvent = 1 << 7;

// Its arguments are the code, and the offsets of the jump and of its destination.
PyObject* OnJump(PyObject* /*self*/, PyObject* const* arguments, Py_ssize_t /*count*/) {
  time_lost_to_traps += kTimeOfJumpEvent;
  const int unit = static_cast<int>(PyLong_AsLong(arguments[2]) / 2);
  const auto is_hit = [&](const LoopTrap& trap) {
    return trap.code.get() == arguments[0] && FiresAt(trap, unit);
  };
  PyThreadState* thread = PyThreadState_Get();
  if (const LoopTrap* trap = TrapOf(thread); trap != nullptr && is_hit(*trap))
    return Fire(*trap, Frame::Current(thread), unit) ? Py_NewRef(Py_None) : nullptr;
  if (std::ranges::any_of(Traps(), is_hit, [](const auto& entry) -> auto& { return entry.second; }))
    Py_RETURN_NONE;
  PyRef disable = FindAttribute(PySys_GetObject("monitoring"), "DISABLE");
  return disable ? disable.release() : Py_NewRef(Py_None);
}

bool TakeTool() {
  static PyMethodDef definition = {
      "on_jump", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(OnJump)), METH_FASTCALL};
  static PyObject* const callback = PyCFunction_New(&definition, nullptr);
  for (size_t i = 0; tool == kNoTool && callback != nullptr && i < kSpareTools.size(); ++i) {
    if (!CallMonitoring("use_tool_id", "is", kSpareTools[i], "stillframe")) continue;
    tool = kSpareTools[i];
    CallMonitoring("register_callback", "iiO", tool, kJumpEvent, callback);
  }
  return tool != kNoTool;
}

// The events are first taken away, which makes CPython forget the jumps that were disabled.
bool StartWatching(PyThreadState* /*thread*/, PyObject* code) {
  return TakeTool() && CallMonitoring("set_local_events", "iOi", tool, code, 0) &&
         CallMonitoring("set_local_events", "iOi", tool, code, kJumpEvent);
}

void StopWatching(PyThreadState* /*thread*/, PyObject* code) {
  const auto code_of = [](const auto& entry) { return entry.second.code.get(); };
  if (tool == kNoTool || std::ranges::count(Traps(), code, code_of) != 0) return;
  CallMonitoring("set_local_events", "iOi", tool, code, 0);
  if (!Traps().empty()) return;
  const int released = std::exchange(tool, kNoTool);
  CallMonitoring("register_callback", "iiO", released, kJumpEvent, Py_None);
  CallMonitoring("free_tool_id", "i", released);
}
#endif

void Remove(ThreadId id, PyThreadState* thread) {
  if (const auto removed = Traps().extract(id)) StopWatching(thread, removed.mapped().code.get());
}

}  // namespace

void SetTrap(PyThreadState* thread, LoopTrap trap) {
  RemoveTrap(thread);
  if (IsTraced(thread)) return;
  const PyRef code = trap.code;
  Traps()[thread->id] = std::move(trap);
  if (!StartWatching(thread, code.get())) RemoveTrap(thread);
}

void RenewTrap([[maybe_unused]] PyThreadState* thread) {
#if PY_MINOR_VERSION == 11
  SwitchTracing(thread, true);
#endif
}

void RemoveTrap(PyThreadState* thread) { Remove(thread->id, thread); }

const LoopTrap* TrapOf(const PyThreadState* thread) {
  const auto found = Traps().find(thread->id);
  return found != Traps().end() ? &found->second : nullptr;
}

void RemoveOrphanedTraps() {
  std::vector<ThreadId> orphans;
  if (!Traps().empty()) {
    const LockedThreads locked;
    const std::vector<PyThreadState*> threads = locked.List();
    for (const auto& [id, trap] : Traps()) {
      if (!threads.empty() && std::ranges::count(threads, id, &PyThreadState::id) == 0)
        orphans.push_back(id);
    }
  }
  for (const ThreadId orphan : orphans) Remove(orphan, nullptr);
}

std::chrono::nanoseconds TimeLostToTraps() { return time_lost_to_traps; }

bool IsTrap([[maybe_unused]] Py_tracefunc function) {
#if PY_MINOR_VERSION == 11
  return function == TraceUntilHead;
#else
  return false;
#endif
}

}  // namespace stillframe::cpython
