// Why a gradient or a package's function has handed back. The interpreter cannot do their work, and
// comes to a function that takes this and raises. Where that finds none, the work was inlined, and
// it tries that alone.
#pragma once

#include "frame_eval/manager/variant.h"

namespace stillframe {

// For as long as such a function's own frame runs.
class SoleAttempt {
 public:
  SoleAttempt();
  SoleAttempt(const SoleAttempt&) = delete;
  SoleAttempt& operator=(const SoleAttempt&) = delete;
  ~SoleAttempt();
};

void NoteLastFailure(const Variant& variant, const VariantExit& exit);
// `None`, or the file, the line, the reason, the remedy, and whether the program itself may raise.
PyObject* TakeLastFailure();

}  // namespace stillframe
