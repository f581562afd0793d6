#include "frame_eval/dispatch/slow_path.h"

#include "frame_eval/tiering/budget.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

bool PutsOffCompiling() { return puts_off_compiling && !spares_no_effort; }

}  // namespace

void SlowPath::Begin() {
  since_ = Clock::now();
  steps_ = 0;
}

void SlowPath::BeginAfterMiss(Variant& variant, PyCodeObject* code) {
  code_ = PyRef::Borrow(AsObject(code));
  missed_ = PinnedVariant(&variant);
  variant.superseded |= !PutsOffCompiling();
  Begin();
}

std::optional<Duration> SlowPath::Patience() const {
  if (is_long_call_ || !PutsOffCompiling()) return std::nullopt;
  return tuning::kLongestWaitOfCall - (time_in_compiler - in_compiler_before_);
}

void SlowPath::BeginInsteadOfWaiting() { Begin(); }

void SlowPath::Advance(bool is_at_loop_head) {
  // The miss may be at the head itself, so one step is always taken.
  if (++steps_ == 1) return;
  if (follows_miss()) {
    missed_.get()->superseded |= steps_ > tuning::kMostStepsAfterMiss;
    if (is_at_loop_head || steps_ > tuning::kMostStepsAfterMiss) End();
  } else if (is_at_loop_head || steps_ % tuning::kMostStepsAfterMiss == 0) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the slow path is taken.
    is_long_call_ = Clock::now() - *since_ > tuning::kLongestSlowPath;
    if (is_long_call_) End();
  }
}

void SlowPath::End() {
  if (Variant* variant = missed_.get(); variant != nullptr && since_.has_value()) {
    variant->time_after_misses += Clock::now() - *since_;
    variant->superseded |= variant->time_after_misses >= tuning::kMostTimeAfterMisses;
  }
  since_.reset();
  missed_ = PinnedVariant();
  code_ = {};
}

}  // namespace stillframe
