// Enters a frame that CPython is running, at the head of a loop.
//
// The trap's handler either has the loop timed in CPython, or takes the frame over and runs it with
// an `Activation`. That lasts until the frame is better off in CPython or ends. Either way CPython
// then goes on with the frame, and so itself returns from it or unwinds it.
#pragma once

#include "frame_eval/cpython/frame.h"
#include "frame_eval/tiering/acceleration.h"

namespace stillframe {

// Whether a region can start in such a frame. One of a generator or of a class's body cannot.
bool IsEnterable(cpython::Frame frame);

// Sets the trap of the frame's thread at the loop with this main head, unless it is there already.
void SetTrapAtLoop(cpython::Frame frame, int head);
void SetTrapAtSite(cpython::Frame frame, const Site& site);
void RemoveTrapAtLoop(PyThreadState* thread);

// For tests. Calls the function in CPython, enters it at the `visit`th loop head that it comes to,
// and hands it back after `stay` polls and steps. That is repeated until the call ends.
PyObject* CallWithForcedEntries(PyObject* function, PyObject* arguments, int64_t visit,
                                int64_t stay, const Options& options);
// How many entries of the last such call have run compiled code.
int64_t CountOfForcedEntries();

}  // namespace stillframe
