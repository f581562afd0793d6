// Times one side of a comparison while it runs, and says when that side has to stop.
//
// It covers a run of a loop, or one call. It is asked often, so it reads the clock only now and
// then. Time that has gone to the compiler, to traps or to other threads is left out.
#pragma once

#include <cstdint>
#include <optional>

#include "frame_eval/tiering/comparison.h"

namespace stillframe {

class TimedRun {
 public:
  // With no comparison, nothing is timed, and the run goes on. Unless `Start` is called, timing
  // starts only if the run lasts a while. `overhead` is what counting adds to each unit.
  TimedRun(Comparison* comparison, Side side, Duration overhead = {})
      : comparison_(comparison), side_(side), overhead_(overhead) {}

  Side side() const { return side_; }

  // `units` is -1 if the start of the first unit is going to be counted.
  void Start(int64_t units);
  // Does the same for a lap that will be a part of no trial, and so need not be as exact.
  void StartRoughly() {
    is_in_trial_ = false;
    Start(0);
  }
  void Count(int64_t units) { units_ += units; }
  bool GoesOn() { return (--countdown_ > 0 && units_ < next_reading_) || Read(); }
  bool is_in_trial() const { return is_in_trial_; }
  // Does the same, but always reads the clock.
  bool Read();
  // The time since the start, or since the last reading that booked any units.
  Duration Lap(Time now) const;

  // How long CPython would take for the units that have been booked.
  Duration plain_time() const { return plain_time_; }

  void NoteThatCodeMayLose() {
    if (comparison_ != nullptr) comparison_->may_lose = true;
  }

  // For tests: each compiled run stops when it is asked for this many times, unless that is 0.
  inline static int64_t forced_length = 0;

 private:
  Duration TimeLeftOut() const;
  void BeginLap();

  Comparison* comparison_;
  Side side_;
  Duration overhead_;
  int64_t units_ = 0;
  // The clock is read when the units reach the first, or the second runs out.
  int64_t next_reading_ = 1;
  int countdown_ = forced_length > 0 ? 1 : 16;
  bool is_in_trial_ = true;
  int64_t readings_ = 0;
  std::optional<Time> since_;
  Duration left_out_before_ = {};
  Duration off_processor_before_ = {};
  Duration plain_time_ = {};
};

}  // namespace stillframe
