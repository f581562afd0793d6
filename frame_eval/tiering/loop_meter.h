// Times the iterations of a `for` loop while CPython runs it at full speed.
//
// A meter is an iterator that stands in for the loop's own on the frame's stack, where the program
// cannot see it. Once the comparison has had enough of CPython, the meter asks for a trap, whose
// handler takes it away again.
#pragma once

#include "frame_eval/cpython/frame.h"
#include "frame_eval/tiering/site.h"

namespace stillframe {

using SetTrap = void (*)(cpython::Frame frame, const Site& site);

// Puts a meter in the place of the iterator, unless memory runs out. `set_trap` is called from the
// frame, at the start of an iteration.
void AddMeter(PyRef& iterator, cpython::Frame frame, Site& site, SetTrap set_trap);
// The same for a generator that is about to yield. This meter times nothing, and asks for the trap
// as soon as the loop goes on.
void AddReminder(PyRef& iterator, cpython::Frame frame, Site& site, SetTrap set_trap);
// Whether this is a meter that is still needed.
bool IsMeasuring(PyObject* iterator);
// Puts the loop's own iterator back, if this is a meter.
void RemoveMeter(PyRef& iterator);

}  // namespace stillframe
