#include "frame_eval/dispatch/slow_path.h"

#include "frame_eval/tiering/budget.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

bool PutsOffCompiling() { return puts_off_compiling && !spares_no_effort; }

// A region that has to be captured again has more paths than the last profile has seen.
Duration TimeLeftToProfile(const StaticFunctionManager::Variants& variants) {
  return std::min<Duration>(tuning::kFirstTimeOfProfiling * (1 + variants.compilations_begun),
                            tuning::kLongestTimeOfProfiling) -
         variants.time_profiled;
}

}  // namespace

void SlowPath::Begin(Cause cause) {
  cause_ = cause;
  since_ = learnt_at_ = Clock::now();
  steps_ = 0;
}

bool SlowPath::BeginProfiling(StaticFunctionManager::Variants& variants,
                              std::chrono::duration<double, std::nano> unit, bool gives_up_early) {
  if (TimeLeftToProfile(variants) <= Duration()) return false;
  profiled_ = &variants;
  instructions_left_ = gives_up_early ? tuning::kMostInstructionsInFirstProfile : INT64_MAX;
  profiles_whole_units_ = unit * tuning::kSlownessOfProfiling < tuning::kLongestTimeOfProfiling;
  Begin(Cause::kProfiling);
  return true;
}

void SlowPath::BeginAfterMiss(Variant& variant, PyCodeObject* code, int most_steps) {
  code_ = PyRef::Borrow(AsObject(code));
  missed_ = PinnedVariant(&variant);
  most_steps_ = most_steps;
  variant.superseded |= !PutsOffCompiling();
  Begin(Cause::kMiss);
}

std::optional<Duration> SlowPath::TimeLeftToWait() const {
  if (is_long_call_ || !PutsOffCompiling()) return std::nullopt;
  return tuning::kLongestWaitOfCall - (time_in_compiler - in_compiler_before_);
}

void SlowPath::Advance(bool may_enter) {
  // A miss may be at the head of a loop itself, so one step is always taken.
  if (++steps_ == 1) return;
  if (cause_ == Cause::kMiss) {
    missed_.get()->superseded |= steps_ > most_steps_;
    if (may_enter || steps_ > most_steps_) End();
  } else if (cause_ == Cause::kProfiling && instructions_left_ < 0) {
    profiled_->needed_budget = tuning::kBudgetForLargeRegion;
    ChargeForGivingUp();
    End();
  } else if (may_enter || steps_ % tuning::kMostUnitsBetweenReadings == 0) {
    const Time now = Clock::now();
    const Duration time = now - since_;
    is_long_call_ |= cause_ == Cause::kLongWait && time > tuning::kLongestSlowPath;
    const bool has_profile =
        cause_ == Cause::kProfiling && (time >= tuning::kLongestTimeOfProfiling ||
                                        ((may_enter || !profiles_whole_units_) &&
                                         now - learnt_at_ >= TimeLeftToProfile(*profiled_)));
    if (has_profile || (cause_ == Cause::kLongWait && is_long_call_)) End();
  }
}

void SlowPath::End() {
  const Duration time = Clock::now() - since_;
  if (cause_ == Cause::kProfiling) {
    profiled_->time_profiled += time;
    Spend(std::min<Duration>(time, tuning::kLongestTimeOfProfiling));
  } else if (Variant* variant = missed_.get()) {
    variant->time_after_misses += time;
    variant->superseded |= variant->time_after_misses >= tuning::kMostTimeAfterMisses;
  }
  cause_ = Cause::kNone;
  missed_ = PinnedVariant();
  code_ = {};
}

}  // namespace stillframe
