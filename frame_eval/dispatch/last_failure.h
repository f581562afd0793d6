// Remembers why compiled code gave up on a gradient or on a package's function.
//
// Such work exists only as compiled code (`Options::has_no_fallback`). After an exit, the frame
// goes on to call a Python stand-in, such as `_gradients.differentiate`, which takes the failure
// from here and raises it. If the stand-in finds no failure, the work had been inlined into another
// function, which may have exited for its own reasons. It then tries the work as a call of its own.
#pragma once

#include "frame_eval/manager/variant.h"

namespace stillframe {

// Lives while such a function runs as a call of its own. It records a general failure at the start,
// so that the stand-in raises, and does not try again, even if nothing could be compiled.
class StandaloneCallScope {
 public:
  StandaloneCallScope();
  StandaloneCallScope(const StandaloneCallScope&) = delete;
  StandaloneCallScope& operator=(const StandaloneCallScope&) = delete;
  ~StandaloneCallScope();
};

void NoteLastFailure(const Variant& variant, const VariantExit& exit);
// Returns and clears this thread's failure: `None`, or a tuple of the file, the line, the reason,
// the remedy, and whether the cause may be an exception that the program itself raises.
PyObject* TakeLastFailure();

}  // namespace stillframe
