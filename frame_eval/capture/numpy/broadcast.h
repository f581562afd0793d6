// Applies NumPy's broadcasting rules to shapes that may be known only at run time.
//
// An axis that is known to have length 1 is stretched. Any other two lengths are guessed to be
// equal, which keeps the strides simple. Once that guess has failed at an instruction, the code for
// it decides at run time which axis to stretch.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture::numpy {

// Returns the common shape, and replaces each array by a view that has it.
ir::Values BroadcastTogether(core::Context& context, ir::Values& arrays);

// Broadcasts the array to a shape that is fixed. A scalar is returned unchanged.
ir::Value* BroadcastInto(core::Context& context, ir::Value* array, const ir::Values& shape);

// Returns the length that two axes broadcast to, and checks that they are compatible.
ir::Value* CommonExtent(core::Context& context, ir::Value* first, ir::Value* second);

}  // namespace stillframe::capture::numpy
