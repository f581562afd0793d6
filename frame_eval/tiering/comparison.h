// Decides by the clock whether some code runs compiled or in CPython. It is the only such policy.
//
// The work is counted in units, which are the iterations of a loop or the calls of a function. A
// trial times a few units on each side, one just after the other, so that their sizes are alike.
// The winner then runs for many times what the trial has lost, which is called a hold, and another
// trial follows. Timings are noisy, so the winner changes only after two trials in a row.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "frame_eval/tiering/clock.h"
#include "runtime/tuning.h"

namespace stillframe {

enum class Side : uint8_t { kPlain, kCompiled };

class Comparison {
 public:
  using UnitTime = std::chrono::duration<double, std::nano>;

  // The side that is to run now.
  Side Next(Time now) const;
  bool IsHeld(Time now) const { return now < held_until_; }
  Time held_until() const { return held_until_; }
  // There is none until a trial has ended.
  std::optional<Side> winner() const { return winner_; }
  // What a unit took in the last trial that timed this side, or zero.
  UnitTime unit_time(Side side) const { return unit_times_[static_cast<int>(side)]; }
  // The same for CPython, but it does not wait for the end of the trial if there are enough laps.
  UnitTime PlainTimeSoFar() const;
  // That of the last trial, or 0.
  double speed_up() const { return speed_up_; }
  int64_t trials() const { return trials_; }

  // Books some units that have just run.
  void Add(Side side, Duration time, int64_t units, Time now);
  // Books a unit of compiled code that was stopped, because it was taking far too long.
  void AddOverrun(Duration time, Time now);

  // Has compiled code run until then without a trial, and first in the trial that follows.
  void FavourCompiled(Time until);
  // Takes the plain side of the first trial from an earlier run of the program.
  void Recall(UnitTime plain, double speed_up);
  // Begins a new trial, because the compiled code has changed.
  void Reopen();

  // Some of the compiled code works on objects or has graph breaks, and so may be much slower than
  // CPython.
  bool may_lose = false;

 private:
  struct Window {
    // Leaves out the slowest of several laps, in which the thread may have been held up.
    UnitTime PerUnit() const;

    Duration time = {};
    int64_t units = 0;
    int laps = 0;
    Duration slowest_time = {};
    int64_t slowest_units = 1;
  };

  Window& WindowOf(Side side) { return windows_[static_cast<int>(side)]; }
  // Books what they have saved, and ends a hold if the work is no longer like that of its trial.
  void BookCompiledUnits(Duration time, int64_t units, Time now);
  double RatioOfUnitTimes() const;
  bool IsFull(const Window& window) const;
  void Decide(Side faster, Duration loss, bool is_clear, Time now);

  std::array<Window, 2> windows_;
  std::array<UnitTime, 2> unit_times_ = {};
  Side first_ = Side::kPlain;  // The side that begins a trial, and that runs during a hold.
  std::optional<Side> winner_;
  bool is_contested_ = false;  // The last trial went against the winner, or against compiled code.
  int wins_ = 0;               // In a row, after the first.
  int64_t trials_ = 0;
  Time held_until_;
  double speed_up_ = 0;
  double most_believed_speed_up_ = tuning::kMostFirstSpeedUp;
  Duration other_work_ = {};
};

}  // namespace stillframe
