// Keeps account of the time that the process may lose on code that might not gain.
//
// Capture, traps and trials all stop the program for an uncertain reward. They are paid from one
// budget, which grows by a small share of the time that passes, and by a part of what compiled code
// has saved. So a program in which nothing gains loses only that share. Forked processes share the
// account, or else each short-lived worker of a pool would lose as much as the whole program may.
#pragma once

#include "frame_eval/tiering/clock.h"

namespace stillframe {

// For tests, which must compile on a slow or busy machine too. The budget is always full, slow
// samples do not become rarer, capture has no limits, and LLVM does not wait for a free processor.
inline bool spares_no_effort = false;

// A forked child calls this first. What it compiles ends with it, and a program that keeps forking
// is likely to replace it soon. So its budget is empty until it has lived for a while. Returns the
// time at which that ends.
Time OpenBudgetInChild();

// It is negative while it is overdrawn.
Duration Budget();
void Spend(Duration time);
// Whether it is too low for a site that is less likely to gain.
bool IsBudgetLow();
// What must be left for a capture to begin. One that runs out of time is wasted, so this doubles
// with each of those, until a capture finishes.
Duration LeastBudgetForCapture();
void NoteCapture(bool has_finished);
// Pays for a site that has lost its trial. Where several have lost and none has gained, the next is
// likely to lose too, so the price rises.
void ChargeForLoss();
// Pays for code that has turned out too irregular to try. Until something has gained, the code near
// it is likely to be the same, so this costs more than the time that it has taken.
void ChargeForGivingUp();
// Counts a site that was chosen, and has then lost or been given up.
void NoteFailure();
// Whether `NoteFailure` has been called, and nothing has gained.
bool HasFailed();
// Whether it has been called several times, and nothing has gained.
bool HasOnlyFailed();
// Whether failures have left too little for any capture, and nothing has gained.
bool IsBudgetExhausted();
// Counts time in which CPython has run the user's own code.
void AddInterpretedTime(Duration time);
// A negative saving is spent.
void AddSaving(Duration time);

}  // namespace stillframe
