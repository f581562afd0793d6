// Gives the result of an operator the memory order that it has where NumPy reuses a temporary (see
// interpreter/temporaries.h). Nothing is added to the graph unless the operands' orders disagree.
#pragma once

#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {

// For operands that the present instruction has popped.
const Term* ApplyToPopped(Tracer& tracer, Operator op, const Terms& operands);
// Likewise, but it makes a library call where there is no native form.
const Term* ApplyOperatorOfInstruction(Tracer& tracer, Operator op, const Terms& operands,
                                       bool in_place);

// One step of the built-in `sum`, which began with `start`.
const Term* AddInSum(Tracer& tracer, const Term* start, const Term* total, const Term* item);

}  // namespace stillframe::capture
