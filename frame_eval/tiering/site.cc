#include "frame_eval/tiering/site.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "frame_eval/tiering/budget.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

// Orders comparisons by whether compiled code has won, and then by what it saves in a unit.
std::pair<std::optional<Side>, Comparison::UnitTime> MeritOf(const Comparison& comparison) {
  return {comparison.winner(),
          comparison.unit_time(Side::kPlain) - comparison.unit_time(Side::kCompiled)};
}

}  // namespace

const Comparison& Site::best() const {
  const Comparison* found = &loop;
  for (int index = 0; !is_loop() && !is_recursive && index < CallComparisons::kClassCount;
       ++index) {
    const CallComparisons::SizeClass* size = calls.Find(index);
    if (size != nullptr && MeritOf(size->comparison) > MeritOf(*found)) found = &size->comparison;
  }
  return *found;
}

double Site::HeatAt(int64_t sample) const {
  return heat * std::exp(static_cast<double>(heated_at - sample) / tuning::kSamplesOfCooling);
}

void Site::SetHeat(double value, int64_t sample) {
  heat = std::max(value, 0.0);
  heated_at = sample;
}

void Site::Choose() {
  is_chosen = true;
  obstacle = Obstacle::kNone;
  has_been_reached = false;
  heat = 0;
  awaited = {};
  short_runs = plain_calls = 0;
}

void Site::Rest(Obstacle why, std::optional<Time> until) {
  is_chosen = was_hot = false;
  obstacle = why;
  // In plain Python, a few short sites usually lie inside the one that gains.
  const bool is_expected = why == Obstacle::kShortRuns && rests == 0 && IsPlainPython();
  if (why != Obstacle::kNoReturn && why != Obstacle::kEndsSoon && !is_expected) NoteFailure();
  // Timing the site has slowed the program, and nothing else has been charged for that.
  if (why == Obstacle::kShortRuns && HasOnlyFailed()) Spend(tuning::kPriceOfLoss);
  rests_until = until.value_or(Clock::now() + tuning::kFirstRest * (1 << rests));
  if (!until.has_value()) rests = std::min(rests + 1, tuning::kMostDoublings);
  trapped_run.reset();
  recursion.Interrupt();
  SampleSoon();
}

void Site::Retire(Comparison& lost) {
  if (std::exchange(has_new_code, false) && job != nullptr && !job->is_done()) {
    is_blocked = true;
    lost.Reopen();
    return;
  }
  has_won_before = false;
  ChargeForLoss();
  Rest(Obstacle::kSlower, lost.held_until());
}

void Site::NoteRun(Duration plain_time) {
  short_runs = plain_time < tuning::kShortRunOfLoop ? short_runs + 1 : 0;
  if (is_chosen && short_runs >= tuning::kMostShortRuns) Rest(Obstacle::kShortRuns);
}

bool Site::IsPlainPython() const {
  return Ratio(times.in_interpreter, times.total()) >= tuning::kShareOfInterpreterForPriority;
}

bool Site::IsShortCall(Comparison::UnitTime time) const {
  const bool yields_to_caller = rests == 0 && !has_won_before && IsPlainPython();
  return !has_code && time < (yields_to_caller ? tuning::kShortCallAtFirst : tuning::kShortCall);
}

Duration Site::Patience() const {
  return std::max<Duration>(
      (is_loop() ? tuning::kPatienceForLoop : tuning::kPatienceForCall) * (1 << rests),
      std::chrono::duration_cast<Duration>(3 * best().unit_time(Side::kPlain)));
}

bool Site::IsProven() const {
  return has_won_before || (has_won() && best().speed_up() >= tuning::kClearSpeedUp);
}

Duration Site::Funds() const {
  return Budget() + (IsProven() ? tuning::kMostOverdraft : Duration());
}

bool Site::CanAfford(Duration needed, Duration credit) const {
  return Funds() + credit >= std::max(needed, LeastBudgetForCapture());
}

}  // namespace stillframe
