// Captures operators so that their results match NumPy's reuse of large temporaries.
//
// That reuse decides the memory order of a result and the order of a complex product's factors;
// interpreter/temporaries.h has the rule. Capture has no reference counts, so it works out from the
// bytecode and the graph which operands CPython would hold as temporaries. Nothing is added to the
// graph where reuse would make no difference.
#pragma once

#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {

// Applies an operator to operands that the present instruction has popped from the stack.
const AbstractValue* ApplyToPopped(Context& context, Operator op, const AbstractValues& operands);
// Does the same, but falls back on a library call where the operation has no compiled form.
const AbstractValue* ApplyOperatorOfInstruction(Context& context, Operator op,
                                                const AbstractValues& operands, bool in_place);

// Adds one item for the built-in `sum`, whose total began as `start`.
const AbstractValue* AddInSum(Context& context, const AbstractValue* start,
                              const AbstractValue* total, const AbstractValue* item);

}  // namespace stillframe::capture
