// Reads and changes the private state of CPython's interpreter and of its threads.
//
// Patch releases of CPython insert fields into both structures, and one build has to work with all
// of them. So the offset of any field that may have moved is found at import, and not taken from
// the headers.
#pragma once

#include <cstdint>
#include <vector>

#include "frame_eval/support/python.h"

struct _PyInterpreterFrame;

namespace stillframe::cpython {

using RawFrame = _PyInterpreterFrame;
using FrameEvaluator = PyObject* (*)(PyThreadState*, RawFrame*, int);

// Finds the fields that can move, and checks the others against what CPython's functions report.
// Returns null on success, or else names what failed. Nothing else here may be used before then.
const char* LocateThreadState();

// A null evaluator stands for CPython's own.
FrameEvaluator InstalledEvaluator(PyThreadState* thread);
void InstallEvaluator(PyThreadState* thread, FrameEvaluator evaluator);
PyObject* Evaluate(FrameEvaluator evaluator, PyThreadState* thread, RawFrame* frame, int throwing);

// Whether a debugger, a profiler or coverage is watching this thread, or just this code object.
bool IsTraced(PyThreadState* thread);
bool IsMonitored(PyCodeObject* code);

bool IsMainThread();

// Whether a signal, another thread or the collector is waiting for its turn.
bool IsInterrupted(PyThreadState* thread);

// Has the main thread call `callback` with the GIL, when it next checks for signals. Returns false
// if too many calls are waiting. This and the next can be used without the GIL.
bool AskMainThread(PyInterpreterState* interpreter, int (*callback)(void*));
// Before 3.13, a main thread that holds the GIL notices such a request only after this call.
// Returns whether it has been alerted. If the request was served meanwhile, it then keeps looking
// for one, so another must be made.
bool AlertMainThread(const PyThreadState* main);
// Has the thread that holds the GIL hand it over at once, and returns whether there was one. The
// caller must go on to take it. Without this, a holder that lets go for a moment every few
// microseconds wakes the caller each time in vain.
bool AskForGil(PyInterpreterState* interpreter);

// Holds CPython's lock of its list of threads, if that is free. The GIL does not guard that list,
// and on 3.11 a state is put in it before it is filled in. No Python code may run meanwhile.
class LockedThreads {
 public:
  LockedThreads();
  LockedThreads(const LockedThreads&) = delete;
  LockedThreads& operator=(const LockedThreads&) = delete;
  ~LockedThreads();

  // The newest is first. It is empty if the lock was not free.
  std::vector<PyThreadState*> List() const;

 private:
  bool is_locked_;
};

// Changes whenever the warning filters do.
long WarningFiltersVersion(PyThreadState* thread);

// How many more frames the recursion limit allows.
int RecursionLeft(PyThreadState* thread);

// Sets the exception that `except` blocks are handling, or `None`, and returns the previous one.
PyRef SwapHandledException(PyThreadState* thread, PyRef exception);

// While one is alive, CPython's own limit on nested C calls does not run out, so a decorated
// function can recurse as deep as a plain one. The caller must make sure that there is enough
// stack.
class CallAllowance {
 public:
  explicit CallAllowance(PyThreadState* thread);
  CallAllowance(const CallAllowance&) = delete;
  CallAllowance& operator=(const CallAllowance&) = delete;
  ~CallAllowance();  // NOLINT(performance-trivially-destructible): only on some versions.

 private:
  [[maybe_unused]] PyThreadState* thread_;
  [[maybe_unused]] int granted_ = 0;
};

// Moves the bounds that CPython checks the C stack against to a new stack. Returns the distance,
// which `RestoreStackLimit` takes to move them back.
intptr_t MoveStackLimit(PyThreadState* thread, uintptr_t stack_end);
void RestoreStackLimit(PyThreadState* thread, intptr_t distance);

}  // namespace stillframe::cpython
