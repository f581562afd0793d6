// Makes tiering's decisions for one activation: what is compiled, and when CPython gets the frame.
//
// In sampled code, regions run only inside a site that is on trial (tiering/site.h). Outside one,
// our interpreter takes a few steps in search of the next, which is called walking. A region that
// is missing is compiled in the background, and steps stand in for it meanwhile.
//
// Any other code is compiled at once, within the limits of slow_path.h. A loop in it is put on
// trial only if it keeps leaving compiled code or running generic forms, since the calls as a whole
// have trials of their own (tiering/timed_calls.h).
#pragma once

#include <optional>

#include "frame_eval/dispatch/call_record.h"
#include "frame_eval/interpreter/interpreter.h"
#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/tiering/held_frames.h"
#include "runtime/tuning.h"

namespace stillframe {

class Supervisor final : public StaticFunctionManager::Policy {
 public:
  // `is_root` says that the frame is the one that was called or entered, and not one of its
  // callees.
  Supervisor(interpreter::Interpreter& interpreter, CallRecord& call, bool is_root)
      : interpreter_(interpreter), call_(call), is_root_(is_root) {
    if (IsSampling() && !is_walking()) [[unlikely]]
      held_.emplace(interpreter.frame);
    if (!is_root && interpreter.position == 0 && !is_profiling()) CountRecursiveCalls(1);
  }
  ~Supervisor() override {
    if (run_.has_value() || stepped_for_ != nullptr) [[unlikely]]
      End();
  }

  bool is_walking() const { return call_.timed == nullptr && call_.is_sampled(); }

  // Whether the interpreter may stand in for this variant for a time that the clock decides.
  bool MayTakeSlowPath(const Variant& variant) const;
  // The variant that has been found has no code yet. Returns whether this has waited for it.
  bool WaitForCode(const Variant& variant);

  // A region of this frame has met an unexpected class. Returns whether profiling has begun, after
  // which the region is to be compiled again.
  bool ProfilesAfterMiss(StaticFunctionManager::Entry& entry);
  // Whether the region would call this function and not inline it, so that it needs no profile.
  bool KeepsApart(const cpython::Bytecode& callee) const;
  // It is called before each step of the slow path.
  void AdvanceSlowPath();
  // It is asked before each step or region at which CPython could take over.
  bool MayGoOn() {
    ++call_.host_events;
    if (call_.timed != nullptr || call_.is_sampled()) return Supervise();
    return --events_until_look_ > 0 || LookForSlowLoop();
  }
  // The same for a region that is running. It takes the counts, and resets them.
  bool MayRegionGoOn(runtime::IterationCounts& iterations);
  // Brings the next look for a slow loop nearer by so many events, such as generic forms. Returns
  // what `AskForLook` does, if it is time for that.
  bool CountEvents(int64_t count) {
    return events_until_look_ > 0 && (events_until_look_ -= count) <= 0 && AskForLook();
  }
  // Has the running region leave at its next poll, so that its loop can be put on trial. Returns
  // false if there is no need.
  bool AskForLook() {
    events_until_look_ = 0;
    return call_.timed == nullptr && call_.is_compared;
  }
  bool is_in_trial() const { return call_.timed != nullptr && call_.timed->is_in_trial(); }
  bool MayRecurse() {
    return call_.timed == nullptr || (!call_.is_stopped && Heed(call_.timed->GoesOn()));
  }
  void CountRecursiveCalls(int64_t count) {
    if (call_.timed != nullptr && call_.site->is_recursive &&
        &interpreter_.bytecode == &call_.root.bytecode)
      call_.timed->Count(count);
  }
  // The same where no region is ready, although one was looked for. `variant` may be null.
  bool MayStepInstead(const Variant* variant);
  // CPython is about to run the whole call, for which this variant was found.
  void NoteCallInCPython(const Variant* variant);

  void NoteRegion(const Variant& variant) {
    call_.has_looped |= variant.has_loop;
    steps_ = 0;
    if (stepped_for_ != nullptr) [[unlikely]]
      EndStepping();
    if (call_.timed != nullptr && variant.may_lose) call_.timed->NoteThatCodeMayLose();
  }
  void NoteIterations(runtime::IterationCounts& iterations);
  // Steps are about to run the present instruction, although a region could have started here.
  void NoteNoRegion();

  // Puts the loop on trial. The frame must be inside it. Returns whether compiled code is to run.
  bool BeginLoop(Site& site);
  // Lets go of the frame, which CPython is about to run. Returns the loop of a decorated function
  // for whose trial that is done, or null.
  Site* Release();

  // The iterator of the `for` loop at whose head the frame is, or null.
  static PyRef* IteratorAt(const cpython::Instruction& head, std::span<PyRef> stack);

 private:
  bool MayCapture(StaticFunctionManager::Variants& variants,
                  std::optional<capture::core::CaptureLimits>& limits) override;
  void NoteOverLimit(capture::core::OverLimit limit, Duration taken) override;
  std::optional<StaticFunctionManager::Schedule> ScheduleOf(const Variant& variant,
                                                            Duration taken) override;
  void NoteAdded(const Variant& variant) override;

  bool Supervise();
  bool Walk();
  bool LookForSlowLoop();
  // A loop that the frame is in, and that has lost its last trial a short while ago.
  Site* FindLostLoop() const;
  // Acts on the answer of the timed run, and returns it.
  bool Heed(bool goes_on);
  void SpendOnCapture(Duration taken, bool is_unpromising) const;
  bool BeginProfiling(StaticFunctionManager::Variants& variants);
  capture::core::CaptureLimits LimitsOfCapture(Time start, Duration funds) const;
  void EndLoop();
  void EndStepping();
  void End();
  // Whether the frame is where the site that is on trial is entered.
  bool IsAtSite() const;
  bool CompilesAtOnce() const;
  bool is_profiling() const { return call_.slow_path.cause() == SlowPath::Cause::kProfiling; }
  // Ends the profile, if one is being taken, and has CPython go on.
  void StopProfiling();
  // How much longer a decorated call may stop for the compiler, if there is a limit.
  std::optional<Duration> TimeLeftToWait() const;
  void StopWaiting();

  interpreter::Interpreter& interpreter_;
  CallRecord& call_;
  bool is_root_;
  std::optional<HeldFrameScope> held_;

  std::optional<TimedRun> run_;  // It is there if a loop of this frame is on trial.
  size_t counter_ = 0;           // That loop's index in `runtime::IterationCounts`.
  Site* stopped_site_ = nullptr;
  int steps_ = 0;  // Since the last region.
  // The position whose missing region the present steps stand in for, and since when.
  StaticFunctionManager::Variants* stepped_for_ = nullptr;
  Time stepping_since_;
  StaticFunctionManager::Variants* capturing_ = nullptr;
  Duration patience_ = {};  // How long to wait for the code of the region that has been captured.

  // These find a slow loop in code that is not sampled.
  int64_t events_until_look_ = tuning::kEventsBetweenLooks;
  std::optional<TimedRun> look_;
  int64_t events_before_look_ = 0;
  runtime::IterationCounts iterations_ = {};
};

}  // namespace stillframe
