// Ends an instruction whose call of a special method was inlined, and has returned for real.
#pragma once

#include "frame_eval/exits/recipe.h"
#include "frame_eval/step/stepper.h"

namespace stillframe::step {

Result UseResult(Stepper& stepper, ResultUse use, PyRef result);

}  // namespace stillframe::step
