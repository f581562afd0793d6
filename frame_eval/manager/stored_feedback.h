// Keeps the type feedback of sampled code, and the guesses that have failed, between runs.
//
// A later run then captures at once the graph that this one has ended up with, and finds its
// machine code in the disk cache. Classes and functions are stored by name, and one that cannot be
// found again is left out.
#pragma once

#include "frame_eval/manager/static_function_manager.h"

namespace stillframe {

// Adds what earlier runs have stored to the entry, unless that has been done.
void RecallFeedback(StaticFunctionManager::Entry& entry);
// Stores what the entry knows now, if that is new. It must have been recalled.
void RememberFeedback(StaticFunctionManager::Entry& entry);

}  // namespace stillframe
