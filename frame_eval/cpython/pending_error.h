// Tests for a pending Python exception without the GIL.
//
// Compiled code calls NumPy's inner loops with the GIL released, and such a loop may set an error.
// Taking the GIL after every call just to find that out would be slow.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// Like `PyErr_Occurred`, but the thread that asks about itself need not hold the GIL.
inline bool HasPendingError(const PyThreadState* thread) {
#if PY_MINOR_VERSION == 11
  return thread->curexc_type != nullptr;
#else
  return thread->current_exception != nullptr;
#endif
}

}  // namespace stillframe::cpython
