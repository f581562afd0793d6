// Acts on the sampler's samples: it finds the sites where time goes, and has them entered.
//
// A sample gives heat to every site on the stack. When some are hot, the innermost one that has
// nearly all of that heat is chosen. So a loop is compiled together with the functions that it
// calls, unless one of those has a long loop of its own. A chosen loop gets a trap (loop_entry.h),
// and a chosen function is diverted (accelerate.h), whenever a sample finds CPython running it.
#pragma once

namespace stillframe {

// Starts the sampler, unless it is running. It stops by itself once no acceleration needs it, and
// no decorated call has a frame that it wants back.
void LookForHotCode();

}  // namespace stillframe
