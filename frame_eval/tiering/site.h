// Holds the state of one place at which compiled code can take over from CPython.
//
// A site is a loop, or the start of a function. Samples give it heat, and the sampler chooses it
// once it is hot. It is then timed in CPython, captured, compiled in the background and put on
// trial. It stays chosen for as long as it wins. After a loss or any other obstacle it rests for a
// while, and the sites inside it and around it get their turn.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "frame_eval/tiering/background.h"
#include "frame_eval/tiering/sampler.h"
#include "frame_eval/tiering/timed_calls.h"
#include "frame_eval/tiering/timed_recursion.h"
#include "runtime/tuning.h"

namespace stillframe {

// Why a site is not running compiled. `_acceleration/report.py` has a text for each, in this order.
enum class Obstacle : uint8_t {
  kNone,
  kSlower,
  kShortRuns,  // Each run of the loop, or each call, is too short.
  kNoReturn,   // The function was not called again in time, or the loop did not repeat.
  kEndsSoon,
  kNoBudget,
  kCaptureTooLong,
  kTooManyBreaks,
  kCannotCompile,
  kDeepRecursion,
};

struct Site {
  static constexpr int kCalls = 0;  // The `head` of the site at the start of a function.

  Site(int position, int source_line, bool is_favoured)
      : head(position), line(source_line), calls(is_favoured) {}

  bool is_loop() const { return head != kCalls; }
  bool IsResting(Time now) const { return now < rests_until; }
  // Whether it has been handed back to CPython until its code is ready.
  bool IsWaiting() const { return is_blocked && job != nullptr && !job->is_done(); }
  // The comparison of the loop or the recursion, or that of the size of call which has gained the
  // most.
  const Comparison& best() const;
  bool has_won() const { return best().winner() == Side::kCompiled; }

  // `sample` is the number of the present sample, by which older heat has cooled.
  double HeatAt(int64_t sample) const;
  void SetHeat(double value, int64_t sample);

  void Choose();
  // With no `until`, the rest is longer each time.
  void Rest(Obstacle why, std::optional<Time> until = std::nullopt);
  // Acts on a verdict for CPython. That does not count if more code was being compiled meanwhile.
  void Retire(Comparison& lost);
  // Notes that a run of the loop has ended, which would take this long in CPython.
  void NoteRun(Duration plain_time);
  // Whether it is a function that has been chosen for a while, and may never be called again.
  bool MayNeverReturn() const {
    return !is_loop() && !has_been_reached && awaited > tuning::kHeadStartOfCall;
  }
  // Whether most of its time has gone to the interpreter, and not to libraries.
  bool IsPlainPython() const;
  // Whether most of its time has gone to the Python code of NumPy and SciPy.
  bool IsMostlyInNumericalPython() const {
    return Ratio(time_in_numerical_python, times.total()) >= tuning::kShareOfNumericalPython;
  }
  // Whether a call of the function that takes so long in CPython is too short to compile.
  bool IsShortCall(Comparison::UnitTime time) const;
  // How long it may take to come to this site again.
  Duration Patience() const;

  // Whether it has gained in an earlier run or clearly gains now, so that more code is a safe bet.
  bool IsProven() const;
  // The part of the budget that it may use, and whether that is enough for a capture.
  Duration Funds() const;
  bool CanAfford(Duration needed, Duration credit = {}) const;
  // Whether its region inlines so much that it must wait until other sites have saved some time.
  bool is_large() const { return needed_budget >= tuning::kBudgetForLargeRegion; }

  int head;  // A position in the bytecode.
  int line;
  Comparison loop;  // It also serves a recursion.
  CallComparisons calls;
  bool is_recursive = false;  // A sample has found the function on a stack twice.
  TimedRecursion recursion;

  bool is_chosen = false;
  Obstacle obstacle = Obstacle::kNone;
  Time rests_until;
  int rests = 0;
  double heat = 0;
  int64_t heated_at = 0;  // These three are numbers of samples.
  int64_t heated_since = 0;
  int64_t pursued_at = 0;
  Times times;                             // Those of the samples that have given it heat.
  Duration time_in_numerical_python = {};  // This is a part of those.
  Duration awaited = {};                   // The time of the samples since it was last reached.
  bool has_been_reached = false;           // Since it was chosen.
  int short_runs = 0;
  bool has_been_passed_over = false;  // See `Obstacle::kEndsSoon`.

  std::shared_ptr<const BackgroundJob> job;  // The last that was started for it.
  bool is_blocked = false;
  bool has_new_code = false;  // Something has been captured since the last verdict for CPython.
  bool has_code = false;
  Duration needed_budget = {};  // For its next capture, if one has been given up.
  // A site inside it has won.
  bool surrounds_compiled_code = false;
  int64_t remembered_trials = 0;
  // What an earlier run has found: that it was hot, and that it gained.
  bool was_hot = false;
  bool has_won_before = false;

  int meters = 0;                       // See loop_meter.h.
  std::optional<TimedRun> trapped_run;  // Times a loop that has no iterator, from a trap.
  int depth = 0;                        // How many intercepted calls are in progress.
  int plain_calls = 0;                  // How many in a row were left to CPython by a verdict.
};

}  // namespace stillframe
