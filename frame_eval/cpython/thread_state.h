// Access to the state of the interpreter and of its threads. Patch releases of CPython insert
// fields into both, and one build has to work with all of them. So a field that lies behind such a
// place is found at import, and not taken from the headers.
#pragma once

#include <cstdint>

#include "frame_eval/support/python.h"

struct _PyInterpreterFrame;

namespace stillframe::cpython {

using RawFrame = _PyInterpreterFrame;
using FrameEvaluator = PyObject* (*)(PyThreadState*, RawFrame*, int);

// Finds the fields that can move, and checks the others against what CPython's functions report.
// Returns what could not be confirmed, or null. Nothing else here may be used before it succeeds.
const char* LocateThreadState();

// Null stands for the interpreter's own.
FrameEvaluator InstalledEvaluator(PyThreadState* thread);
void InstallEvaluator(PyThreadState* thread, FrameEvaluator evaluator);
PyObject* Evaluate(FrameEvaluator evaluator, PyThreadState* thread, RawFrame* frame, int throwing);

// Whether a debugger, a profiler or coverage is watching this thread, or this code alone.
bool IsTraced(PyThreadState* thread);
bool IsMonitored(PyCodeObject* code);

// Whether a signal, another thread or the collector is waiting for its turn.
bool IsInterrupted(PyThreadState* thread);

// Changes whenever the warning filters do.
long WarningFiltersVersion(PyThreadState* thread);

// How many more frames the recursion limit allows.
int RecursionLeft(PyThreadState* thread);

// The exception that `except` blocks are handling, or `None`. Returns the one before.
PyRef SwapHandledException(PyThreadState* thread, PyRef exception);

// While one is alive, CPython's own count of C calls does not run out, so that a wrapper recurses
// as deep as its function. The caller sees to it that the stack suffices.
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

// Moves the bounds that CPython checks the C stack against, and returns how far for the way back.
intptr_t MoveStackLimit(PyThreadState* thread, uintptr_t stack_end);
void RestoreStackLimit(PyThreadState* thread, intptr_t distance);

}  // namespace stillframe::cpython
