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
