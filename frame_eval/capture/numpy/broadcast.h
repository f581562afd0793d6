// Broadcasting. An axis that is known to have length 1 stretches; any other two are assumed to be
// equal, until that fails at this instruction and the choice moves to run time.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::numpy {

// Returns the common shape, and replaces each array by a view that has it.
ir::Values BroadcastTogether(trace::Tracer& tracer, ir::Values& arrays);

// Only the array may stretch. A scalar is returned as it is.
ir::Value* BroadcastInto(trace::Tracer& tracer, ir::Value* array, const ir::Values& shape);

// The length that two axes broadcast to.
ir::Value* CommonExtent(trace::Tracer& tracer, ir::Value* first, ir::Value* second);

}  // namespace stillframe::numpy
