// Builds tagged unions, which let paths join although a variable's type differs between them.
//
// A variable may hold a scalar of one type on one path, and another type, `None` or nothing on the
// next, as after `s = 0` and a loop of `s += a[i]`. Code for each combination of several such
// variables would grow exponentially. So they carry a tag instead, and the path forks only where
// one is used. A dead local can also have arrays and real objects as cases; see dead_locals.h.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

// Whether the value can be a case of a tagged union, or is such a union already.
bool CanBeTagged(const core::AbstractValue* value);

// Whether `other` can have a type that `value` cannot.
bool AddsCase(const core::AbstractValue* value, const core::AbstractValue* other);

// Returns one value of each type that any of these can have, in a fixed order.
core::AbstractValues CasesOf(const core::AbstractValues& values);

// Returns the value as a tagged union of these cases, which must include its own. If they add no
// case, it is returned as it is.
const core::AbstractValue* Tag(core::Context& context, const core::AbstractValue* value,
                               const core::AbstractValues& cases);

}  // namespace stillframe::capture
