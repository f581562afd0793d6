// Variables that hold a scalar of one type on one path and of another, `None` or nothing on the
// next, as after `s = 0` and a loop of `s += a[i]`. Code for each combination of several such
// variables would grow exponentially, so they carry a tag instead, and paths part only where one is
// used.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

// A local that the function never reads again can also have arrays and real objects as its cases;
// see dead_locals.h.

// Whether it can be one case of an `Either`, or is one.
bool CanBeTagged(const core::AbstractValue* value);

// One term of each type that any of these can have, in a fixed order.
core::AbstractValues CasesOf(const core::AbstractValues& values);

// The term as an `Either` of these cases, which include its own. With one case, it stays as it is.
const core::AbstractValue* Tag(core::Context& context, const core::AbstractValue* value,
                               const core::AbstractValues& cases);

}  // namespace stillframe::capture
