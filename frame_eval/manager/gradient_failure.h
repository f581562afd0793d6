// Why a gradient has handed back. The interpreter then comes to `_gradients.differentiate`, which
// takes this and raises. Where it finds none, the gradient was inlined, and it tries that alone.
#pragma once

#include "frame_eval/manager/variant.h"

namespace stillframe {

// For as long as a gradient's own frame runs.
class GradientAttempt {
 public:
  GradientAttempt();
  GradientAttempt(const GradientAttempt&) = delete;
  GradientAttempt& operator=(const GradientAttempt&) = delete;
  ~GradientAttempt();
};

void NoteGradientFailure(const Variant& variant, const VariantExit& exit);
// `None`, or the file, the line, the reason, the remedy, and whether the program itself may raise.
PyObject* TakeGradientFailure();

}  // namespace stillframe
