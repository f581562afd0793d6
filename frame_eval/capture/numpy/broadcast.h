// Broadcasting. An axis that is known to have length 1 stretches; any other two are assumed to be
// equal, until that fails at this instruction and the choice moves to run time.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture::numpy {

// Returns the common shape, and replaces each array by a view that has it.
ir::Values BroadcastTogether(core::Context& context, ir::Values& arrays);

// Only the array may stretch. A scalar is returned as it is.
ir::Value* BroadcastInto(core::Context& context, ir::Value* array, const ir::Values& shape);

// The length that two axes broadcast to.
ir::Value* CommonExtent(core::Context& context, ir::Value* first, ir::Value* second);

}  // namespace stillframe::capture::numpy
