// Gives the result of an operator the memory order that it has where NumPy reuses a temporary (see
// interpreter/temporaries.h). Nothing is added to the graph unless the operands' orders disagree.
#pragma once

#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {

// For operands that the present instruction has popped.
const AbstractValue* ApplyToPopped(Context& context, Operator op, const AbstractValues& operands);
// Likewise, but it makes a library call where there is no native form.
const AbstractValue* ApplyOperatorOfInstruction(Context& context, Operator op,
                                                const AbstractValues& operands, bool in_place);

// One step of the built-in `sum`, which began with `start`.
const AbstractValue* AddInSum(Context& context, const AbstractValue* start,
                              const AbstractValue* total, const AbstractValue* item);

}  // namespace stillframe::capture
