#include "frame_eval/tiering/comparison.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "frame_eval/tiering/budget.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

Side Other(Side side) { return side == Side::kPlain ? Side::kCompiled : Side::kPlain; }

Duration TimeOf(int64_t units, Comparison::UnitTime each) {
  return std::chrono::duration_cast<Duration>(each * units);
}

}  // namespace

// Code that works on objects fills its caches at first, and its iterations often differ widely.
bool Comparison::IsFull(const Window& window) const {
  const bool is_second_chance = may_lose && is_contested_ && !winner_.has_value() &&
                                &window == &windows_[static_cast<int>(Side::kCompiled)];
  const bool is_long = window.units <= 1 || is_second_chance;
  return window.time >= (is_long ? tuning::kTimeOfLongUnit : tuning::kTimeOfTrial);
}

Comparison::UnitTime Comparison::Window::PerUnit() const {
  return laps < 4 ? UnitTime(time) / units
                  : UnitTime(time - slowest_time) / (units - slowest_units);
}

Side Comparison::Next(Time now) const {
  return IsHeld(now) || !IsFull(windows_[static_cast<int>(first_)]) ? first_ : Other(first_);
}

Comparison::UnitTime Comparison::PlainTimeSoFar() const {
  const Window& window = windows_[static_cast<int>(Side::kPlain)];
  return window.laps >= tuning::kLapsForRoughTime ? window.PerUnit() : unit_time(Side::kPlain);
}

double Comparison::RatioOfUnitTimes() const {
  return unit_time(Side::kCompiled) > UnitTime()
             ? unit_time(Side::kPlain) / unit_time(Side::kCompiled)
             : 0;
}

void Comparison::BookCompiledUnits(Duration time, int64_t units, Time now) {
  const double change = UnitTime(time) / units / unit_time(Side::kCompiled);
  const bool is_other_work = IsHeld(now) && winner_ == Side::kCompiled &&
                             std::max(change, 1 / change) > tuning::kFactorOfOtherWork;
  const Duration plain =
      std::min(TimeOf(units, unit_time(Side::kPlain)), tuning::kMostBelievedSpeedUp * time);
  if (!is_other_work) AddSaving(plain - time);
  other_work_ = is_other_work ? other_work_ + time : std::max(other_work_ - time, Duration());
  if (is_other_work &&
      other_work_ >
          std::max<Duration>(tuning::kLeastOtherWork,
                             Scaled(time / units, tuning::kUnitsOfOtherWork * speed_up_))) {
    held_until_ = now;
    wins_ = 0;
  }
}

void Comparison::Add(Side side, Duration time, int64_t units, Time now) {
  if (side == Side::kCompiled && unit_time(Side::kPlain) > UnitTime())
    BookCompiledUnits(time, units, now);
  Window& window = WindowOf(side);
  if (IsHeld(now) || IsFull(window)) return;
  window.time += time;
  window.units += units;
  ++window.laps;
  if (UnitTime(time) / units > UnitTime(window.slowest_time) / window.slowest_units) {
    window.slowest_time = time;
    window.slowest_units = units;
  }
  if (!IsFull(window)) return;
  unit_times_[static_cast<int>(side)] = window.PerUnit();
  if (!IsFull(WindowOf(Other(side)))) return;
  // Before the first trial, CPython was timed ahead of compiling or in an earlier run. The work may
  // have changed since.
  const double most_believed = std::exchange(most_believed_speed_up_, HUGE_VAL);
  if (may_lose && RatioOfUnitTimes() > most_believed) {
    WindowOf(Side::kPlain) = {};
    return;
  }

  const Side faster = RatioOfUnitTimes() > (may_lose ? tuning::kLeastSpeedUpOfUnsafeCode : 1)
                          ? Side::kCompiled
                          : Side::kPlain;
  const Window& lost = WindowOf(Other(faster));
  const Duration loss =
      TimeOf(lost.units, std::chrono::abs(unit_time(Other(faster)) - unit_time(faster)));
  const bool is_clear =
      WindowOf(Side::kPlain).time >= tuning::kTimeOfClearTrial &&
      RatioOfUnitTimes() >= (may_lose ? tuning::kClearSpeedUp : tuning::kClearSpeedUpOfSafeCode);
  Decide(faster, loss, is_clear, now);
}

void Comparison::AddOverrun(Duration time, Time now) {
  const Duration loss = time - TimeOf(1, unit_time(Side::kPlain));
  Spend(loss);
  if (winner_ != Side::kCompiled || is_contested_)
    unit_times_[static_cast<int>(Side::kCompiled)] = time;
  Decide(Side::kPlain, loss, /*is_clear=*/false, now);
  first_ = Side::kPlain;
}

// Compiled code counts as the winner before the first trial, since its first units are slow.
void Comparison::Decide(Side faster, Duration loss, bool is_clear, Time now) {
  ++trials_;
  speed_up_ = RatioOfUnitTimes();
  other_work_ = {};
  const Side last = Other(first_);
  windows_ = {};
  held_until_ = now;
  const bool differs = faster != winner_.value_or(Side::kCompiled);
  if (differs && !is_clear && !std::exchange(is_contested_, true)) {
    first_ = last;
    return;
  }
  is_contested_ = false;
  wins_ = faster == winner_ ? std::min(wins_ + 1, tuning::kMostDoublings) : 0;
  winner_ = first_ = faster;
  const int factor = is_clear                 ? tuning::kHoldOfClearWinner
                     : faster == Side::kPlain ? tuning::kHoldOfPlain
                                              : tuning::kHoldOfCompiled;
  held_until_ +=
      std::min(Scaled(std::max<Duration>(factor * loss, tuning::kShortestHold),
                      std::pow(tuning::kGrowthOfHold, wins_)),
               std::max<Duration>(tuning::kHoldOfClearWinner * loss, tuning::kLongestHold));
}

void Comparison::FavourCompiled(Time until) {
  first_ = Side::kCompiled;
  held_until_ = until;
}

void Comparison::Recall(UnitTime plain, double speed_up) {
  most_believed_speed_up_ = tuning::kMostGrowthOfRecalledSpeedUp * speed_up;
  const auto units = static_cast<int64_t>(tuning::kTimeOfTrial / plain) + 2;
  WindowOf(Side::kPlain) = {.time = TimeOf(units, plain), .units = units, .laps = 1};
  unit_times_[static_cast<int>(Side::kPlain)] = plain;
  first_ = Side::kCompiled;
}

void Comparison::Reopen() {
  windows_ = {};
  winner_.reset();
  is_contested_ = false;
  FavourCompiled({});
}

}  // namespace stillframe
