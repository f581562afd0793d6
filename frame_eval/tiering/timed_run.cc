#include "frame_eval/tiering/timed_run.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "frame_eval/cpython/loop_trap.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

// The time for which this thread has been off its processor, give or take a constant.
Duration TimeOffProcessor(Time now) { return now.time_since_epoch() - ProcessorTime(); }

// Does the same, but takes the system call only if the last answer is no longer recent.
Duration RecentTimeOffProcessor() {
  thread_local Time asked_at;
  thread_local Duration answer;
  if (const Time now = Clock::now(); now - asked_at > tuning::kLongestUncheckedLap)
    answer = TimeOffProcessor(asked_at = now);
  return answer;
}

}  // namespace

Duration TimedRun::TimeLeftOut() const {
  return time_in_compiler + (side_ == Side::kPlain ? cpython::TimeLostToTraps() : Duration());
}

void TimedRun::Start(int64_t units) {
  units_ = units;
  next_reading_ = units + 1;
  BeginLap();
}

void TimedRun::BeginLap() {
  left_out_before_ = TimeLeftOut();
  if (is_in_trial_) off_processor_before_ = RecentTimeOffProcessor();
  since_ = Clock::now();
}

// What is left out is only an estimate, and it never makes CPython five times as slow.
Duration TimedRun::Lap(Time now) const {
  Duration whole = now - since_.value_or(now);
  const Duration left_out = TimeLeftOut() - left_out_before_;
  // The thread may have been off its processor while it waited for the compiler.
  if (is_in_trial_ && whole > tuning::kLongestUncheckedLap)
    whole -=
        std::clamp(TimeOffProcessor(now) - off_processor_before_ - left_out, Duration(), whole);
  return std::max(whole - left_out - units_ * overhead_,
                  side_ == Side::kPlain ? whole / 5 : Duration());
}

bool TimedRun::Read() {
  if (comparison_ == nullptr) {
    is_in_trial_ = false;
    next_reading_ = INT64_MAX;
    countdown_ = forced_length > 0 ? 1 : INT_MAX;
    return ++readings_ < forced_length || forced_length == 0;
  }
  if (!since_.has_value()) Start(units_);
  const Time now = Clock::now();
  countdown_ = tuning::kMostUnitsBetweenReadings;
  // A unit is counted some way into it, so whole ones lie only between two counts.
  if (next_reading_ == 0 && units_ == 0) {
    Start(0);
    return true;
  }
  const Duration time = Lap(now);
  const Comparison::UnitTime plain = comparison_->unit_time(Side::kPlain);
  if (units_ > 0) {
    next_reading_ = std::clamp<int64_t>(
        static_cast<int64_t>(Ratio(units_ * tuning::kTimeBetweenReadings, time)), 1,
        std::min<int64_t>(2 * units_, tuning::kMostUnitsBetweenReadings));
    plain_time_ +=
        side_ == Side::kPlain ? time : std::chrono::duration_cast<Duration>(plain * units_);
    comparison_->Add(side_, time, std::exchange(units_, 0), now);
  } else if (side_ == Side::kCompiled && comparison_->may_lose && plain.count() > 0 &&
             time > 2 * plain + tuning::kMostOverrun) {
    comparison_->AddOverrun(time, now);
  } else {
    return true;
  }
  is_in_trial_ = !comparison_->IsHeld(now);
  BeginLap();
  return comparison_->Next(now) == side_;
}

}  // namespace stillframe
