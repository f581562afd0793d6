// Much of NumPy is Python code that calls `np.sum` and the like, and so calls what a program has
// put in their place. A native form of such a function would not.
#pragma once

#include <string>

#include "frame_eval/support/python.h"

namespace stillframe::capture {

// Stops capture if the code of this NumPy function, or of a private helper that it calls, uses a
// name in `numpy` that is replaced at present. `name` is for the message.
void RefuseIfItUsesReplacement(PyObject* function, const std::string& name);

}  // namespace stillframe::capture
