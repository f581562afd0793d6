// Lets paths meet although a variable holds objects of different classes on them.
//
// Such a variable keeps only the address, and its class is checked again where it is next needed.
// That costs a comparison, whereas keeping the paths apart would copy all the code that follows.
#pragma once

#include <span>

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

// Changes the first `count` of the frame states, which must all be at one position. Returns whether
// there was anything to change.
bool ForgetDifferentClasses(core::Context& context, std::span<core::FrameState* const> frame_states,
                            size_t count);

}  // namespace stillframe::capture
