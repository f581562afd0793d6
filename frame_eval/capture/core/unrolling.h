// Unrolls short loops over ranges where that keeps objects virtual.
//
// In an unrolled loop a list has a known length, and an index or a key is a constant. Gradients and
// packages depend on that, since they cannot work on real objects.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture::core {

// Starts the capture again with the innermost short loop over a range unrolled, if there is one.
void UnrollIfShort(Context& context);
// Returns whether the loop with this iterator is to be unrolled. Its bounds then become constants.
bool FixIfUnrolled(Context& context, AbstractValue& range_iterator);

}  // namespace stillframe::capture::core
