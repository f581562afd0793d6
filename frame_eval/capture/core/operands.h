// Gets an instruction's operands into the form in which it can work on them.
//
// A value on the stack may be a tagged union, or a real object whose class is not known yet. Most
// instructions need one definite type, and so fork the path for each type that is possible.
#pragma once

#include <string>

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture::core {

// Gives the value a definite type, and forks the path if it can have several.
const AbstractValue* Resolve(Context& context, const AbstractValue* value);
// For a variable's value: forks the path only if the variable may or may not be bound.
const AbstractValue* ResolveIfMaybeEmpty(Context& context, const AbstractValue* value);
// A virtual iterator must be in one place only, since advancing it replaces its abstract value.
// This makes one real, so that it can be kept in several places.
const AbstractValue* MaterializeIfIterator(Context& context, const AbstractValue* value);

// These pop values with definite types.
const AbstractValue* Pop(Context& context);
AbstractValues Pop(Context& context, int count);
// The same, but an iterator stays virtual.
const AbstractValue* PopIterable(Context& context);
// Pops a value that is only stored, and so needs no definite type.
const AbstractValue* PopToStore(Context& context);

// The value of an integer or a boolean that decides the structure of the graph, such as an axis. A
// guard then keeps it constant. `what` names it in the message of a graph break.
int64_t StaticInt(Context& context, const AbstractValue* value, const std::string& what);

}  // namespace stillframe::capture::core
