// Records the classes that our interpreter meets, as type feedback for the next capture.
#pragma once

#include <span>

#include "frame_eval/feedback/profile.h"

namespace stillframe {

// These are called before and after the instruction at `position`, with the frame's stack. The
// second is left out if the instruction has jumped.
// Returns whether one of their classes is new there.
bool ObserveOperands(CodeProfile& profile, int position, std::span<PyObject* const> stack);
void ObserveResult(CodeProfile& profile, int position, std::span<PyObject* const> stack);

// How many values on top of the stack the first of those records.
int ObservedOperandCount(const cpython::Instruction& instruction);

}  // namespace stillframe
