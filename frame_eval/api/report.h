// The native side of the report of `stillframe run` and `sf.accelerate`.
#pragma once

#include "frame_eval/tiering/acceleration.h"

namespace stillframe {

// Returns the seconds that threads have stopped for the compiler, the times of decorated functions
// and of other code that is not listed, and a dict for each code object. `_acceleration/report.py`
// reads them.
PyObject* DescribeAcceleration(const Acceleration& acceleration);

}  // namespace stillframe
