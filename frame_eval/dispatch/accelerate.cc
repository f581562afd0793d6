#include "frame_eval/dispatch/accelerate.h"

#include "frame_eval/cpython/diversion.h"
#include "frame_eval/dispatch/hot_code.h"
#include "frame_eval/dispatch/lent_arguments.h"
#include "frame_eval/dispatch/run_frame.h"
#include "frame_eval/hook/frame_hook.h"
#include "frame_eval/hook/pauses.h"
#include "frame_eval/hook/stack_guard.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

// Runs the next frame of the code with an activation. In sampled code, `site` is the start of the
// function if that is on trial. If it is null, the activation walks to a loop that is.
class AcceleratedCall final : public FrameInterceptor {
 public:
  AcceleratedCall(PyCodeObject* code, Watch& watch, Site* site = nullptr,
                  TimedCall* timed = nullptr, TimedRun* recursion = nullptr)
      : code_(code),
        watch_(watch),
        acceleration_(watch.acceleration()),
        tiering_{timed, &watch, site, recursion} {}

  Outcome outcome() const { return outcome_; }

 private:
  bool Wants(PyCodeObject* code) const override { return code == code_; }

  PyObject* Run(cpython::Frame frame) override {
    Disarm();
    PyObject* result = RunFrame(frame, acceleration_->options, watch_.stats, outcome_, tiering_);
    watch_.stats.compiled_calls += outcome_ == Outcome::kCompiled ? 1 : 0;
    watch_.stats.hand_backs += outcome_ == Outcome::kDeoptimized ? 1 : 0;
    return result;
  }

  PyCodeObject* code_;
  Watch& watch_;
  // This is a copy, since the call may end the acceleration or replace it.
  std::shared_ptr<Acceleration> acceleration_;
  CallTiering tiering_;
  Outcome outcome_ = Outcome::kPlain;
};

// One call of a diverted function.
class DivertedCall {
 public:
  DivertedCall(PyObject* function, PyObject* const* arguments, size_t count, PyObject* keywords)
      : function_(function),
        code_(CodeOf(function)),
        arguments_(arguments),
        count_(count),
        keywords_(keywords) {}

  PyObject* Run() {
    const PyRef kept = PyRef::Borrow(AsObject(code_));
    Watch* watch = Watch::Find(code_);
    if (watch == nullptr || watch->acceleration() == nullptr) return RunUndiverted();
    if (FrameInterceptor::Expects(code_) && FrameInterceptor::IsInstalled()) return Call();
    const LentArguments lent(function_, function_, arguments_, count_, keywords_);
    const bool is_eager = watch->acceleration()->is_eager();
    if (MustRunInCPython() || IsShortOfStack()) return is_eager ? RunInCPython() : RunUndiverted();
    ++watch->stats.calls;
    Site& site = watch->SiteAt(Site::kCalls, watch->first_line, /*is_favoured=*/is_eager);
    if (is_eager) return RunAtSite(*watch, site);
    if (site.depth >= tuning::kDeepestSampledRecursion) {
      site.Rest(Obstacle::kDeepRecursion);
      return RunUndiverted();
    }
    ++site.depth;
    PyObject* result =
        site.is_chosen && !site.IsWaiting() ? RunChosen(*watch, site) : WalkToLoop(*watch, site);
    if (--site.depth == 0) site.recursion.End();
    return result;
  }

 private:
  PyObject* Call() const {
    return cpython::CallUndiverted(function_, arguments_, count_, keywords_);
  }

  PyObject* RunUndiverted() const {
    cpython::EndDiversion(function_);
    return Call();
  }

  PyObject* RunInCPython() const {
    CPythonFrameInterceptor frame(code_);  // NOLINT(misc-const-correctness): the hook changes it.
    return Call();
  }

  PyObject* RunAtSite(Watch& watch, Site& site) {
    std::optional<TimedCall> timed;
    if (IsCompared(watch.acceleration()->options)) {
      timed.emplace(site.calls, std::span(arguments_, PyVectorcall_NARGS(count_)));
      comparison_ = &timed->comparison();
      is_timed_ = timed->is_timed();
      is_plain_ = timed->side() == Side::kPlain;
    }
    PyObject* result = nullptr;
    if (!is_plain_) {
      // NOLINTNEXTLINE(misc-const-correctness): the hook changes it.
      AcceleratedCall call(code_, watch, watch.is_sampled() ? &site : nullptr,
                           timed.has_value() ? &*timed : nullptr);
      result = Call();
    } else {
      result = RunInCPython();
    }
    if (timed.has_value() && result == nullptr) timed->Discard();
    return result;
  }

  PyObject* TimeOutermostCall(Site& site) const {
    const Time start = Clock::now();
    PyObject* result = RunInCPython();
    site.short_runs = site.IsShortCall(Clock::now() - start) ? site.short_runs + 1 : 0;
    if (site.is_chosen && site.short_runs >= tuning::kMostShortRecursions)
      site.Rest(Obstacle::kShortRuns);
    return result;
  }

  PyObject* RunRecursive(Watch& watch, Site& site) const {
    TimedRun& run = site.recursion.CountCall(site.loop);
    if (run.side() == Side::kCompiled) {
      // NOLINTNEXTLINE(misc-const-correctness): the hook changes it.
      AcceleratedCall call(code_, watch, &site, nullptr, &run);
      return Call();
    }
    if (run.is_in_trial()) return site.depth == 1 ? TimeOutermostCall(site) : RunInCPython();
    site.recursion.Interrupt();
    site.Retire(site.loop);
    return RunUndiverted();
  }

  PyObject* RunChosen(Watch& watch, Site& site) {
    site.awaited = {};
    site.is_blocked = false;
    site.has_been_reached = true;
    if (site.is_recursive && IsCompared(watch.acceleration()->options))
      return RunRecursive(watch, site);
    PyObject* result = RunAtSite(watch, site);
    site.awaited = {};
    if (comparison_ == nullptr || !site.is_chosen) return result;
    site.plain_calls =
        is_plain_ && comparison_->winner() == Side::kPlain ? site.plain_calls + 1 : 0;
    if (!is_timed_) return result;
    const Comparison::UnitTime plain = comparison_->PlainTimeSoFar();
    if (plain.count() > 0 && site.IsShortCall(plain)) site.Rest(Obstacle::kShortRuns);
    if (std::exchange(site.remembered_trials, comparison_->trials()) != comparison_->trials())
      watch.Remember(site);
    // The function stays diverted while calls of some other size may gain.
    if (comparison_->winner() == Side::kPlain && comparison_->IsHeld(Clock::now()) &&
        (!site.has_won() || site.plain_calls >= tuning::kPlainCallsBeforeRetiring))
      site.Retire(*comparison_);
    return result;
  }

  PyObject* WalkToLoop(Watch& watch, Site& site) const {
    site.recursion.Interrupt();
    if (!watch.HasWinningLoop()) return RunUndiverted();
    AcceleratedCall call(code_, watch);  // NOLINT(misc-const-correctness): the hook changes it.
    PyObject* result = Call();
    // Entering the loop from a sample diverts the function again.
    if (call.outcome() == Outcome::kPlain) cpython::EndDiversion(function_);
    return result;
  }

  PyObject* function_;
  PyCodeObject* code_;
  PyObject* const* arguments_;
  size_t count_;
  PyObject* keywords_;
  Comparison* comparison_ = nullptr;
  bool is_timed_ = false;
  bool is_plain_ = false;
};

PyObject* CallDiverted(PyObject* function, PyObject* const* arguments, size_t count,
                       PyObject* keywords) {
  if (StackBytesLeft() < tuning::kStackForCall)
    return CallOnNewStack([&] { return CallDiverted(function, arguments, count, keywords); });
  const cpython::CallAllowance allowance(PyThreadState_Get());
  return DivertedCall(function, arguments, count, keywords).Run();
}

bool IsEager(PyCodeObject* code) {
  Watch* watch = Watch::Find(code);
  return watch != nullptr && watch->acceleration() != nullptr && watch->acceleration()->is_eager();
}

}  // namespace

void BeginAcceleration(const std::shared_ptr<Acceleration>& acceleration) {
  Acceleration::Begin(acceleration);
  if (!acceleration->is_eager()) return LookForHotCode();
  cpython::ObserveNewFunctions(UpdateDiversion);
}

void DivertToSites(PyObject* function) { cpython::Divert(function, CallDiverted); }

void UpdateDiversion(PyObject* function) {
  if (IsEager(CodeOf(function)) && !MakesGenerator(CodeOf(function)) &&
      (CodeOf(function)->co_flags & CO_OPTIMIZED) != 0) {
    DivertToSites(function);
  } else {
    cpython::EndDiversion(function);
  }
}

PyObject* RunTopLevel(PyCodeObject* code, PyObject* globals,
                      const std::shared_ptr<Acceleration>& acceleration) {
  std::optional<AcceleratedCall> call;
  Watch::Join(code, globals, acceleration);
  if (IsEager(code) && !MustRunInCPython() &&
      (cpython::HasInnerCode(code) || cpython::SpanOfLoops(code).second >= 0)) {
    Watch& watch = Watch::Of(code, globals);
    ++watch.stats.calls;
    call.emplace(code, watch);
  }
  return PyEval_EvalCode(AsObject(code), globals, globals);
}

}  // namespace stillframe
