#include "frame_eval/dispatch/supervisor.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frame_eval/capture/capture.h"
#include "frame_eval/manager/recorder.h"
#include "frame_eval/support/gil.h"
#include "frame_eval/support/log.h"
#include "frame_eval/support/numpy.h"
#include "frame_eval/tiering/budget.h"
#include "frame_eval/tiering/loop_meter.h"
#include "frame_eval/tiering/process.h"

namespace stillframe {

namespace {

using Schedule = StaticFunctionManager::Schedule;

// The long functions of packages mostly check their arguments, and seldom compile whole. One that
// is hot becomes a site of its own.
bool IsInstalled(PyCodeObject* code) {
  return OwnerOf(ToString(code->co_filename)) == Owner::kPackage;
}

// The job is passed by value, since another thread may take it from its variant meanwhile.
Duration WaitWithoutGil(std::shared_ptr<CodeJob> job, Duration most) {  // NOLINT(*-value-param)
  const ReleasedGil released;
  return WaitFor(*job, most);
}

}  // namespace

PyRef* Supervisor::IteratorAt(const cpython::Instruction& head, std::span<PyRef> stack) {
  return head.opcode == cpython::Opcode::kForNext ? &stack.end()[-head.argument] : nullptr;
}

bool Supervisor::IsAtSite() const {
  return is_root_ && call_.site != nullptr && interpreter_.position == call_.site->head;
}

bool Supervisor::CompilesAtOnce() const { return !call_.is_sampled() || !call_.is_compared; }

std::optional<Duration> Supervisor::TimeLeftToWait() const {
  if (!call_.is_compared || call_.options.code_options.origin != Origin::kDecorated)
    return std::nullopt;
  return call_.slow_path.TimeLeftToWait();
}

void Supervisor::StopWaiting() {
  call_.slow_path.BeginInsteadOfWaiting();
  call_.has_deoptimized = true;
}

bool Supervisor::MayTakeSlowPath(const Variant& variant) const {
  return !call_.options.has_no_fallback && !call_.options.code_options.is_for_npu() &&
         !variant.has_fastmath && Recorder::Active() == nullptr;
}

bool Supervisor::WaitForCode(const Variant& variant) {
  if (variant.code_options.origin != Origin::kDecorated || !ResumeBackground()) return false;
  if (TimeLeftToWait().has_value()) {
    StopWaiting();
    return false;
  }
  time_in_compiler += WaitWithoutGil(variant.job, tuning::kLongestSlowPath);
  return true;
}

// A miss so early is likely to be a common one, and would decide the trial against the old code.
// That code gets its chance all the same if no other can be afforded.
bool Supervisor::ProfilesAfterMiss(StaticFunctionManager::Entry& entry) {
  if (CompilesAtOnce() || !is_root_ || call_.site->has_won()) return false;
  return BeginProfiling(entry.by_position[call_.site->head]);
}

bool Supervisor::BeginProfiling(StaticFunctionManager::Variants& variants) {
  const Site& site = *call_.site;
  return site.CanAfford(variants.needed_budget) &&
         call_.slow_path.BeginProfiling(variants, site.best().unit_time(Side::kPlain),
                                        LimitsOfCapture({}, site.Funds()).gives_up_early);
}

bool Supervisor::KeepsApart(const cpython::Bytecode& callee) const {
  return !CompilesAtOnce() && !spares_no_effort && call_.watch->owner == Owner::kUser &&
         callee.size() > tuning::kShortFunction && IsInstalled(callee.code());
}

capture::core::CaptureLimits Supervisor::LimitsOfCapture(Time start, Duration funds) const {
  const bool is_users = call_.watch->owner == Owner::kUser;
  // After a failure the next capture is a worse bet, and so may not overdraw the budget.
  const Duration allowed = Scaled(funds, is_users && !HasFailed() ? tuning::kOverrunOfCapture : 1);
  const bool is_thrifty = funds < tuning::kBudgetForLargeRegion;
  size_t most_breaks = SIZE_MAX;
  if (is_thrifty && !is_users) {
    most_breaks = tuning::kMostBreaksOfInstalledCode;
  } else if (is_thrifty && call_.site->IsMostlyInNumericalPython() && !call_.site->IsProven()) {
    most_breaks = tuning::kMostBreaksAroundNumericalPython;
  }
  return {.deadline = start + allowed,
          .keeps_region_small = is_thrifty,
          .gives_up_early = is_thrifty && !is_users,
          .most_breaks = most_breaks,
          .is_kept_apart = is_users ? IsInstalled : nullptr};
}

// Sampled code goes back only to its site's region. Any other would have to be compiled first.
void Supervisor::AdvanceSlowPath() {
  if (CompilesAtOnce())
    return call_.slow_path.Advance(interpreter_.bytecode.LoopEnd(interpreter_.position) !=
                                   cpython::kNoPosition);
  // The time of a profile must not count in the trial, which begins anew at the next entry.
  const bool may_go_on = IsAtSite() && !is_profiling();
  call_.slow_path.Advance(IsAtSite());
  call_.is_stopped |= !call_.slow_path.is_taken() && !may_go_on;
}

void Supervisor::StopProfiling() {
  if (!is_profiling()) return;
  call_.slow_path.End();
  call_.is_stopped = true;
}

bool Supervisor::Supervise() {
  const cpython::Bytecode& bytecode = interpreter_.bytecode;
  const int position = interpreter_.position;
  // The handlers of a loop's body lie outside the loop, but lead back into it.
  const bool has_left_loop = run_.has_value() && !bytecode.IsInLoop(position, call_.site->head) &&
                             !bytecode.IsInHandler(position);
  if (has_left_loop) StopProfiling();
  if (has_left_loop && !call_.is_stopped) EndLoop();
  if (is_profiling()) return true;
  if (call_.timed == nullptr) return !call_.is_sampled() || Walk();
  if (call_.is_stopped || !Heed(call_.timed->GoesOn())) return false;
  if (CompilesAtOnce() || call_.slow_path.is_taken() || ++steps_ <= tuning::kMostStepsWithoutRegion)
    return true;
  // Our interpreter is slower than CPython, so it does not stand in for much code.
  if (stepped_for_ != nullptr) stepped_for_->time_stepped += tuning::kSteppingBeforeCapture;
  if (is_root_) call_.site->is_blocked = true;
  if (is_root_ && stepped_for_ != nullptr && !call_.site->CanAfford(stepped_for_->needed_budget))
    call_.site->Rest(Obstacle::kNoBudget);
  return false;
}

bool Supervisor::Walk() {
  const cpython::Bytecode& bytecode = interpreter_.bytecode;
  Site* site = bytecode.IsMainHead(interpreter_.position)
                   ? call_.watch->FindSite(interpreter_.position)
                   : nullptr;
  if (site != nullptr && site->is_chosen) {
    PyRef* iterator = IteratorAt(interpreter_.instruction(),
                                 {interpreter_.stack.data(), interpreter_.stack.size()});
    // A loop that is being timed as it is may go on with the loops inside it compiled.
    if (!site->IsWaiting() && (iterator == nullptr || !IsMeasuring(iterator->get()))) {
      if (iterator != nullptr) RemoveMeter(*iterator);
      return BeginLoop(*site);
    }
  }
  return ++steps_ <= tuning::kMostStepsToLoop;
}

bool Supervisor::BeginLoop(Site& site) {
  if (call_.is_compared && site.loop.Next(Clock::now()) == Side::kPlain) {
    stopped_site_ = &site;
    if (site.is_chosen && site.loop.IsHeld(Clock::now())) site.Retire(site.loop);
    SampleSoon();
    return false;
  }
  site.is_blocked = false;
  site.awaited = {};
  counter_ = capture::CounterOf(interpreter_.bytecode, site.head);
  steps_ = 0;
  call_.site = &site;
  call_.timed = &run_.emplace(call_.is_compared ? &site.loop : nullptr, Side::kCompiled);
  call_.timed->Start(interpreter_.position == site.head ? -1 : 0);
  if (!held_.has_value()) held_.emplace(interpreter_.frame);
  return true;
}

bool Supervisor::Heed(bool goes_on) {
  Site& site = *call_.site;
  if (std::exchange(site.remembered_trials, site.loop.trials()) != site.loop.trials() &&
      call_.is_sampled())
    call_.watch->Remember(site);
  // An inner call of a recursion may have begun to time CPython.
  call_.is_stopped |= !goes_on || call_.timed->side() == Side::kPlain;
  return !call_.is_stopped;
}

void Supervisor::EndLoop() {
  Site& site = *call_.site;
  TimedRun& run = *call_.timed;
  if (!call_.is_stopped) Heed(run.Read());
  const bool was_stopped = std::exchange(call_.is_stopped, false);
  const Duration plain_time = run.plain_time();
  call_.timed = nullptr;
  call_.site = nullptr;
  run_.reset();
  if (stepped_for_ != nullptr) EndStepping();
  if (call_.is_sampled()) held_.reset();
  if (!call_.is_compared) {
    steps_ = was_stopped ? tuning::kMostStepsToLoop : 0;
    return;
  }
  if (site.loop.winner() == Side::kPlain && site.loop.IsHeld(Clock::now()) && site.is_chosen) {
    site.Retire(site.loop);
    Log(LogLevel::kInfo,
        absl::StrCat(ToString(interpreter_.frame.code()->co_qualname), " from line ", site.line,
                     " runs in the interpreter for a while, which is faster"));
  } else if (call_.is_sampled() && !was_stopped &&
             !(site.is_blocked && site.job != nullptr && site.has_new_code)) {
    site.NoteRun(plain_time);
  }
  // Walking on is worth it only after a long run, and if it can lead to another.
  const auto lies_ahead = [&](const auto& entry) {
    return entry.second.is_loop() && entry.second.is_chosen && entry.first > site.head;
  };
  const bool may_repeat = interpreter_.bytecode.LoopsAround(site.head).size() > 1;
  steps_ = call_.is_sampled() && plain_time >= tuning::kShortRunOfLoop &&
                   (may_repeat || std::ranges::any_of(call_.watch->sites(), lies_ahead))
               ? 0
               : tuning::kMostStepsToLoop;
  SampleSoon();
}

Site* Supervisor::FindLostLoop() const {
  Watch* watch = Watch::Find(interpreter_.frame.code());
  if (watch == nullptr || interpreter_.bytecode.IsInHandler(interpreter_.position)) return nullptr;
  for (const int head : interpreter_.bytecode.LoopsAround(interpreter_.position)) {
    Site* site = watch->FindSite(head);
    if (site != nullptr && site->obstacle == Obstacle::kSlower && site->IsResting(Clock::now()))
      return site;
  }
  return nullptr;
}

// The loop to time is the outermost that has repeated a few times meanwhile.
bool Supervisor::LookForSlowLoop() {
  constexpr int64_t kFewIterations = 4;
  events_until_look_ = tuning::kEventsBetweenLooks;
  if (!call_.is_compared) return true;
  if (Site* lost = FindLostLoop()) return BeginLoop(*lost);
  const Duration time = look_.has_value() ? look_->Lap(Clock::now()) : Duration();
  if (look_.has_value() && time < tuning::kTimeBeforeTrial) return true;
  const int64_t events = call_.host_events - std::exchange(events_before_look_, call_.host_events);
  const runtime::IterationCounts iterations = std::exchange(iterations_, {});
  look_.emplace(nullptr, Side::kCompiled).Start(0);
  const cpython::Bytecode& bytecode = interpreter_.bytecode;
  if (time == Duration() || bytecode.IsInHandler(interpreter_.position) ||
      Ratio(events * tuning::kTimeOfHostEvent, time) < tuning::kShareOfHostWorkForTrial)
    return true;
  for (const int head : bytecode.LoopsAround(interpreter_.position)) {
    if (iterations[capture::CounterOf(bytecode, head)] < kFewIterations) continue;
    const cpython::Frame frame = interpreter_.frame;
    Site& site = Watch::Of(frame.code(), PyFunction_GET_GLOBALS(frame.function()))
                     .SiteAt(head, bytecode[head].line);
    if (site.loop.unit_time(Side::kCompiled).count() == 0) site.loop.FavourCompiled({});
    site.Choose();
    look_.reset();
    return BeginLoop(site);
  }
  return true;
}

void Supervisor::NoteIterations(runtime::IterationCounts& iterations) {
  if (run_.has_value()) run_->Count(iterations[counter_]);
  for (size_t i = 0; i < iterations.size(); ++i) iterations_[i] += std::exchange(iterations[i], 0);
}

bool Supervisor::MayRegionGoOn(runtime::IterationCounts& iterations) {
  NoteIterations(iterations);
  // A trial can begin only between regions.
  if (call_.timed == nullptr) return events_until_look_ > 0 || !call_.is_compared;
  return !call_.is_stopped && Heed(call_.timed->Read());
}

void Supervisor::NoteNoRegion() {
  const cpython::Bytecode& bytecode = interpreter_.bytecode;
  if (!bytecode.IsMainHead(interpreter_.position)) return;
  runtime::IterationCounts one = {};
  one[capture::CounterOf(bytecode, interpreter_.position)] = 1;
  NoteIterations(one);
}

bool Supervisor::MayStepInstead(const Variant* variant) {
  if (CompilesAtOnce() || !IsAtSite()) return true;
  Site& site = *call_.site;
  site.is_blocked = true;
  if (variant != nullptr) {
    site.job = variant->job;
  } else if (site.is_chosen) {
    site.Rest(Obstacle::kCannotCompile);
  }
  return false;
}

void Supervisor::NoteCallInCPython(const Variant* variant) {
  MayStepInstead(variant != nullptr && variant->job != nullptr ? variant : nullptr);
}

void Supervisor::EndStepping() {
  std::exchange(stepped_for_, nullptr)->time_stepped += Clock::now() - stepping_since_;
}

void Supervisor::End() {
  if (run_.has_value()) EndLoop();
  if (stepped_for_ != nullptr) EndStepping();
}

Site* Supervisor::Release() {
  if (is_root_) StopProfiling();
  if (run_.has_value() && call_.is_stopped) stopped_site_ = call_.site;
  End();
  held_.reset();
  return call_.is_sampled() || call_.has_given_up ? nullptr : stopped_site_;
}

bool Supervisor::MayCapture(StaticFunctionManager::Variants& variants,
                            std::optional<capture::core::CaptureLimits>& limits) {
  // While NumPy is being imported, there may be arrays that we could not recognise.
  if (!NoticeNumpy() && LookUp(PyImport_GetModuleDict(), Name<"numpy">()) != nullptr) {
    call_.has_given_up = true;
    return false;
  }
  if (const std::optional<Duration> left = TimeLeftToWait();
      left.has_value() && *left <= Duration()) {
    StopWaiting();
    return false;
  }
  if (CompilesAtOnce()) return true;
  Site& site = *call_.site;
  const bool is_due = IsAtSite() || variants.time_stepped >= tuning::kSteppingBeforeCapture;
  if (is_due) capturing_ = &variants;
  // The feedback of an earlier run serves for the first capture.
  if (IsAtSite() && site.IsPlainPython() && (site.has_code || !site.has_won_before) &&
      BeginProfiling(variants))
    return false;
  if (is_due && spares_no_effort) return true;
  // The profile would be wasted too if the capture were put off or given up.
  const Duration credit =
      std::min<Duration>(variants.time_profiled, tuning::kLongestTimeOfProfiling);
  if (is_due && site.CanAfford(variants.needed_budget, credit)) {
    // The first capture would spend much of its time on this.
    const Time start = Clock::now();
    capture::IsKnown(Py_None);
    const Duration preparation = Clock::now() - start;
    time_in_compiler += preparation;
    Spend(preparation);
    limits = LimitsOfCapture(start + preparation, site.Funds() + credit);
    limits->deadline = std::min(limits->deadline, start + tuning::kLongestCapture);
    return true;
  }
  if (IsAtSite()) {
    site.needed_budget = variants.needed_budget;
    site.Rest(Obstacle::kNoBudget, Clock::now() + tuning::kFirstRest);
  } else if (stepped_for_ == nullptr) {
    stepped_for_ = &variants;
    stepping_since_ = Clock::now();
  }
  return false;
}

void Supervisor::SpendOnCapture(Duration taken, bool is_unpromising) const {
  // The next capture here is likely to take as long.
  capturing_->needed_budget = std::min<Duration>(taken, tuning::kMostNeededBudget);
  const bool is_doubtful =
      (is_unpromising || call_.watch->owner != Owner::kUser) && !call_.site->IsProven();
  Spend(taken * (is_doubtful ? tuning::kPriceFactorOfDoubtfulCode : 1));
}

void Supervisor::NoteOverLimit(capture::core::OverLimit limit, Duration taken) {
  Site& site = *call_.site;
  SpendOnCapture(taken, /*is_unpromising=*/false);
  const bool is_out_of_time = limit == capture::core::OverLimit::kTime;
  if (is_out_of_time) NoteCapture(/*has_finished=*/false);
  if (limit == capture::core::OverLimit::kBreaks) ChargeForGivingUp();
  const bool is_too_long = is_out_of_time && 8 * taken >= 7 * tuning::kLongestCapture;
  if (!is_out_of_time) capturing_->needed_budget = tuning::kBudgetForLargeRegion;
  // It is tried again all the same, since the machine may only have been busy.
  const Duration pause = tuning::kHoldOfPlain * taken;
  if (is_too_long) capturing_->time_stepped = -pause;
  if (!IsAtSite()) return;
  site.needed_budget = capturing_->needed_budget;
  is_too_long ? site.Rest(Obstacle::kCaptureTooLong, Clock::now() + pause)
              : site.Rest(limit == capture::core::OverLimit::kBreaks ? Obstacle::kTooManyBreaks
                                                                     : Obstacle::kNoBudget);
  call_.watch->Remember(site);
}

std::optional<Schedule> Supervisor::ScheduleOf(const Variant& variant, Duration taken) {
  if (const std::optional<Duration> left = TimeLeftToWait();
      left.has_value() && variant.is_large && MayTakeSlowPath(variant) && MayStartThreads()) {
    patience_ = *left - taken;
    return Schedule::kAwaited;
  }
  if (CompilesAtOnce()) return Schedule::kAtOnce;
  Site& site = *call_.site;
  NoteCapture(/*has_finished=*/true);
  const bool is_in_interpreter = site.IsPlainPython();
  // Plain Python that needs several regions seldom gains, and LLVM's work on each slows the program
  // where the two share a core.
  SpendOnCapture(taken, is_in_interpreter && variant.may_lose && !IsAtSite());
  // A trial of such code could lose as much as its first units take. With fast paths alone, that is
  // unlikely.
  const bool has_only_fast_paths = variant.heap_plan.has_value() &&
                                   variant.heap_plan->has_only_fast_paths &&
                                   !variant.unsupported_exit.has_value();
  if (IsAtSite() && variant.may_lose && !site.has_won_before &&
      site.best().unit_time(Side::kPlain) >
          std::max<Duration>(Budget(), has_only_fast_paths ? tuning::kLongestUnitOfFastPaths
                                                           : tuning::kPatienceForLoop)) {
    site.needed_budget = std::chrono::duration_cast<Duration>(site.best().unit_time(Side::kPlain));
    site.Rest(Obstacle::kNoReturn);
    return std::nullopt;
  }
  // Plain Python that leaves compiled code in every iteration seldom gains, so it is tried only by
  // a program that has time to spare.
  if (IsAtSite() && variant.always_breaks && is_in_interpreter && !site.has_won_before &&
      !site.CanAfford(tuning::kBudgetForLargeRegion)) {
    site.needed_budget = capturing_->needed_budget = tuning::kBudgetForLargeRegion;
    site.Rest(Obstacle::kNoBudget);
    return std::nullopt;
  }
  const bool is_likely_to_win = !variant.may_lose && (!variant.calls_library || is_in_interpreter);
  // Compiled code inside the site may be using all the processors, and has left less to gain.
  const bool has_priority =
      is_likely_to_win || (!site.surrounds_compiled_code && Budget() >= tuning::kBudgetForPriority);
  // The code of an earlier winner is in the disk cache, and loads sooner than a loop comes round.
  patience_ = site.has_won_before
                  ? std::min<Duration>(tuning::kPatienceForDiskCache, tuning::kLongestPause - taken)
                  : Duration();
  return site.has_won_before || has_priority ? Schedule::kInBackground : Schedule::kWhenIdle;
}

void Supervisor::NoteAdded(const Variant& variant) {
  if (variant.job != nullptr && !call_.is_sampled()) WaitWithoutGil(variant.job, patience_);
  if (call_.watch == nullptr) return;
  for (const ir::SourceLocation& place : variant.locations)
    call_.watch->parts.emplace(place.file, place.function, place.line);
  if (!call_.is_sampled()) return;
  Site& site = *call_.site;
  site.has_code = site.has_new_code = true;

  if (variant.job != nullptr) {
    const bool is_queue_empty = site.job == nullptr || site.job->is_done();
    site.job = variant.job;
    if (is_queue_empty) Spend(WaitFor(*variant.job, patience_));
  }
  call_.watch->Remember(site);
}

}  // namespace stillframe
