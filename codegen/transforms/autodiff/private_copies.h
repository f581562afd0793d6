// Gives a span private copies of some of the arrays from before it.
//
// An array that the span writes is copied, so that the span has no effect and can be run again. An
// array that may need a shadow is copied too, since only a buffer that the compiled region has
// allocated can have one.
#pragma once

#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// Inserts the copies before the span, and substitutes them in the span, its leaves and `kept`.
void MakePrivateCopies(Writer& writer, GradientRequest& request, Values& kept);

}  // namespace stillframe::ir
