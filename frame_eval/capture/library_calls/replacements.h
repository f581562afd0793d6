// Detects monkey patches of NumPy that a native form would bypass.
//
// Much of NumPy is Python code that calls `np.sum` and the like, and so calls whatever a program
// has bound to those names. The native form of such a function would not, so it must not be used.
#pragma once

#include <string>

#include "frame_eval/support/python.h"

namespace stillframe::capture {

// Bails out if the code of this NumPy function, or of a private helper that it calls, uses a name
// in `numpy` that is replaced at present. `name` is for the message.
void RefuseIfItUsesReplacement(PyObject* function, const std::string& name);

}  // namespace stillframe::capture
