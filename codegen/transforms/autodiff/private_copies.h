// Gives a span copies of its own of the older arrays that it writes, so that it has no effect, and
// of those that may need a shadow, which only a buffer that the region has made can have.
#pragma once

#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// The copies come before the span, and take the place of leaves.
void MakePrivateCopies(Writer& writer, GradientRequest& request, Values& kept);

}  // namespace stillframe::ir
