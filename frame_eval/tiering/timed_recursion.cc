#include "frame_eval/tiering/timed_recursion.h"

#include <utility>

#include "runtime/tuning.h"

namespace stillframe {

TimedRun& TimedRecursion::CountCall(Comparison& comparison) {
  if (!std::exchange(is_interrupted_, false) && run_.has_value()) {
    run_->Count(1);
    if (run_->GoesOn()) return *run_;
  }
  const Time now = Clock::now();
  const Side side = comparison.Next(now);
  TimedRun& run = run_.emplace(&comparison, side,
                               side == Side::kPlain ? tuning::kTimeOfCountedCall : Duration());
  comparison.IsHeld(now) ? run.StartRoughly() : run.Start(0);
  return run;
}

void TimedRecursion::End() {
  if (run_.has_value() && !is_interrupted_) {
    run_->Count(1);
    run_->Read();
  }
  run_.reset();
}

}  // namespace stillframe
