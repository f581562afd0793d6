// Finds the exits that are taken so often that their instructions should have generic forms.
//
// See capture/bytecode/generic_forms.cc for why they do not have them from the start.
#pragma once

#include "frame_eval/manager/variant.h"

namespace stillframe {

// Counts one use of the exit. Returns whether the steps that follow are to gather feedback, as they
// do for a short while before the variant is dropped.
bool CountExit(Variant& variant, VariantExit& exit);

// Records that unknown code has changed this input of the variant, which is a region of `profile`.
// If the input can be accessed in place, the variant is dropped.
void NoteChangedInput(Variant& variant, int input, CodeProfile& profile);

}  // namespace stillframe
