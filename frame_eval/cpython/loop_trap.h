// Gets control of a frame that CPython is running, when it next comes to the head of a loop.
//
// At that moment CPython has stored the frame's stack, and it will reload the stack and the
// instruction pointer afterwards, as it does for a debugger. So the handler can run any part of the
// function itself; see `Frame::TakeStack`. Until a trap is set, nothing is slowed.
//
// From 3.12 on, a trap is a local event of `sys.monitoring`, and takes a tool's number while it is
// set. On 3.11 it is a trace function, which is switched off for the duration of each callee.
#pragma once

#include <chrono>
#include <climits>
#include <vector>

#include "frame_eval/cpython/frame.h"

namespace stillframe::cpython {

// Whether a trap fires only after a jump, and not also when control falls into its instruction.
inline constexpr bool kTrapsNeedJump = PY_MINOR_VERSION >= 12;

struct LoopTrap {
  PyRef code;  // Any frame of this code will do.
  // The first code units of the instructions at which the trap fires.
  std::vector<int> units;
  // It is called with the frame at such a unit. It returns false to have CPython raise the error
  // that it has set. The trap stays set unless it is removed.
  bool (*handler)(Frame frame, int unit);
  // The extent of the loop. A trap that slows the code outside it is soon removed.
  int first_unit = 0;
  int last_unit = INT_MAX;
};

// A thread has one trap at most, which a new one replaces. Nothing is set in a thread that is being
// traced, or if `sys.monitoring` has no number to spare.
void SetTrap(PyThreadState* thread, LoopTrap trap);
// On 3.11 a trap misses the return of a callee whose frame the program keeps. This wakes it again.
void RenewTrap(PyThreadState* thread);
void RemoveTrap(PyThreadState* thread);
// Returns null if the thread has none.
const LoopTrap* TrapOf(const PyThreadState* thread);
// Forgets the traps of threads that have ended.
void RemoveOrphanedTraps();

// Roughly how much longer the program has run so far because traps were set. It errs on the high
// side.
std::chrono::nanoseconds TimeLostToTraps();

// Whether this trace function is that of a trap.
bool IsTrap(Py_tracefunc function);

}  // namespace stillframe::cpython
