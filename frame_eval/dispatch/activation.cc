#include "frame_eval/dispatch/activation.h"

#include <algorithm>
#include <ranges>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "frame_eval/capture/capture.h"
#include "frame_eval/cpython/diversion.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/dispatch/frequent_exits.h"
#include "frame_eval/dispatch/hot_code.h"
#include "frame_eval/dispatch/last_failure.h"
#include "frame_eval/dispatch/loop_entry.h"
#include "frame_eval/dispatch/run_frame.h"
#include "frame_eval/feedback/observations.h"
#include "frame_eval/hook/fresh_frame.h"
#include "frame_eval/hook/stack_guard.h"
#include "frame_eval/interpreter/results.h"
#include "frame_eval/interpreter/special_methods.h"
#include "frame_eval/manager/npu.h"
#include "frame_eval/manager/recorder.h"
#include "frame_eval/support/log.h"
#include "frame_eval/tiering/loop_meter.h"
#include "runtime/platform/reserve.h"

namespace stillframe {
namespace {

using interpreter::Result;
using ir::ExitKind;

bool deopts_for_good = false;

StaticFunctionManager& Manager() { return StaticFunctionManager::Instance(); }

// Passes the training summaries that a region has collected to their callbacks. If there is an
// exception already, it takes precedence over one that a callback raises.
void DeliverSummaries(PyRef& exception) {
  if (PyErr_Occurred() != nullptr) return;
  const PyRef result = PyRef::Steal(
      PyObject_CallNoArgs(FindInModule("stillframe._training.summaries", "flush").get()));
  PyRef raised = result ? PyRef() : TakeException();
  if (!exception) exception = std::move(raised);
}

}  // namespace

int64_t ForceDeopt(int64_t count, bool for_good) {
  deopts_for_good = count > 0 && for_good;
  return objects::ForceDeopt(count);
}

PyObject* Activation::Callee::Run(cpython::Frame frame) {
  Disarm();
  return CallWithEnoughStack([&] {
    const PyRef code = PyRef::Borrow(AsObject(code_));
    Activation activation(frame, Manager().EntryFor(code_), call_);
    return frame.BelongsToGenerator() ? activation.ResumeGenerator()
                                      : activation.Start(activation.FindVariant().get());
  });
}

void Activation::NoteExit(const Variant& variant, VariantExit& exit, const char* what) const {
  if (std::exchange(exit.logged, true) || exit.cause.reason == Reason::kReturnAfterUnknownCode)
    return;
  const std::pair remark(what + variant.Describe(exit), exit.cause.Remedy());
  if (call_.watch != nullptr && exit.kind != ExitKind::kContinue &&
      exit.kind != ExitKind::kSpeculation && std::ranges::count(call_.watch->remarks, remark) == 0)
    call_.watch->remarks.push_back(remark);
  Log(LogLevel::kInfo, remark.first);
}

PinnedVariant Activation::FindVariant() {
  while (!OnlySteps()) {
    PinnedVariant found = Manager().VariantFor(entry_, position, View(), call_.options, inputs_,
                                               call_.stats, supervisor_);
    const bool has_waited = found.get() != nullptr && found.get()->job != nullptr &&
                            supervisor_.WaitForCode(*found.get());
    if (!has_waited && !call_.slow_path.is_taken()) return found;
    inputs_.objects.Clear();
  }
  return PinnedVariant();
}

PyObject* Activation::RunInCPython() {
  if (Recorder* recorder = Recorder::Active())
    recorder->ChargeLine(frame.code(), frame.code()->co_firstlineno);
  inputs_.objects.Clear();
  supervisor_.Release();
  return FrameInterceptor::RunInCPython(frame);
}

PyObject* Activation::Start(Variant* variant) {
  // An eager frame that defines functions must not go to CPython, which would not divert them.
  const bool has_work = OnlySteps() || (variant != nullptr && variant->job == nullptr &&
                                        (variant->has_code() || !variant->only_returns ||
                                         (call_.options.code_options.origin == Origin::kEager &&
                                          cpython::HasInnerCode(frame.code()))));
  // At the recursion limit, CPython is left to decide when to raise `RecursionError`.
  if (!has_work || bytecode.is_too_long() || entry_.profile.compares_numbers_by_identity ||
      MakesGenerator(frame.code()) || cpython::RecursionLeft(frame.thread()) <= 1 ||
      (cpython::IsMonitored(frame.code()) && !call_.options.has_no_fallback)) {
    call_.has_deoptimized |= variant == nullptr && !call_.is_sampled();
    if (!supervisor_.is_walking()) supervisor_.NoteCallInCPython(variant);
    return RunInCPython();
  }
  frame.Link();
  // A sample that is due must be taken first, or the region would exit for it.
  const bool goes_in = !OnlySteps() && !(variant->defers_writes && IsSampleDue());
  return Finish(goes_in ? Enter(variant) : Result::kDone);
}

PyObject* Activation::Resume(std::span<LiveFrame> frames, ResumePoint& resume_point) {
  std::vector<PyRef>& slots = frames[0].slots;
  for (int slot = 0; slot < std::ssize(slots); ++slot) {
    if (slot < frame.locals().size() && !frames[0].pushed.has_value()) {
      frame.SwapLocal(slot, std::move(slots[slot]));
    } else {
      stack.push_back(std::move(slots[slot]));
    }
  }
  position = frames[0].position;
  frame.Link();
  return Finish(ContinueAfterExit(frames.subspan(1), resume_point));
}

PyObject* Activation::ResumeGenerator() {
  std::optional<std::vector<PyRef>> values = frame.TakeStack();
  if (!values.has_value()) return RunInCPython();
  std::ranges::move(*values, std::back_inserter(stack));
  position = bytecode.PositionOfUnit(frame.next_unit());
  frame.Link();
  return Finish(Result::kDone);
}

Result Activation::RunOn(Result result) {
  while (result != Result::kReturned && result != Result::kNeedsCPython) {
    if (result == Result::kDone) {
      result = Advance();
    } else if (Unwind(result)) {
      steps_until_ = kReplay;
      ends_in_break_ = false;
      result = Result::kDone;
    } else {
      break;
    }
  }
  inputs_.objects.Clear();
  if (Recorder* recorder = Recorder::Active();
      recorder != nullptr && result == Result::kNeedsCPython && !supervisor_.is_walking())
    recorder->NoteRunInCPython(frame.code(), instruction().line);
  return result;
}

PyObject* Activation::Finish(Result result) {
  result = RunOn(result);
  // Logging a verdict may run Python code, so that is done while no error is set.
  PyRef raised = PyErr_Occurred() != nullptr ? TakeException() : PyRef();
  HandedBackCall handed_back = {call_, supervisor_.Release()};
  if (raised) RestoreException(std::move(raised));
  frame.Unlink();
  if (result == Result::kReturned && frame.BelongsToGenerator() && stack.back()) {
    // A bytecode that returns a constant is two instructions, and pushes the constant itself.
    if (!instruction().is_resumable) stack.clear();
    result = Result::kNeedsCPython;
  }
  if (result != Result::kNeedsCPython)
    return frame.Finish(result == Result::kReturned ? Pop().release() : nullptr);
  std::optional<HeldFrameScope> held;
  if (handed_back.site != nullptr) {
    held.emplace(frame, &handed_back);
    LookForHotCode();
  }
  return frame.ResumeAt(instruction(), {stack.data(), stack.size()});
}

bool Activation::Adopt(int trapped_at, std::span<PyRef> values, Site*& site) {
  is_adopted_ = true;
  position = trapped_at;
  std::ranges::move(values, std::back_inserter(stack));
  Site* const entered = site;
  const PyRef* iterator = Supervisor::IteratorAt(instruction(), {stack.data(), stack.size()});
  const ptrdiff_t place_of_iterator = iterator != nullptr ? iterator - stack.data() : -1;
  const bool begins = site == nullptr || call_.is_sampled() || supervisor_.BeginLoop(*site);
  const Result result = RunOn(begins ? Result::kDone : Result::kNeedsCPython);
  PyRef raised = PyErr_Occurred() != nullptr ? TakeException() : PyRef();
  site = supervisor_.Release();
  if (raised) {
    RestoreException(std::move(raised));
    return LeaveWithError();
  }
  // A bytecode that returns a constant is two instructions, and pushes the constant itself.
  if (!instruction().is_resumable) stack.clear();
  if (result == Result::kReturned) site = nullptr;
  if (instruction().opcode == cpython::Opcode::kYield && call_.is_sampled() && call_.is_compared &&
      place_of_iterator >= 0 && entered->is_chosen && bytecode.IsInLoop(position, entered->head))
    AddReminder(stack[place_of_iterator], frame, *entered, SetTrapAtSite);
  frame.ContinueAt(instruction(), {stack.data(), stack.size()});
  return true;
}

// If the trap itself raised, CPython would look for a handler around the loop's head. But code that
// has any handler also has an instruction outside them all that raises an exception again.
bool Activation::LeaveWithError() {
  stack.clear();
  for (int place = 0; place < bytecode.size(); ++place) {
    const cpython::Instruction& reraise = bytecode[place];
    if (reraise.opcode != cpython::Opcode::kReraise || reraise.handler != cpython::kNoPosition)
      continue;
    PyRef exception = TakeException();
    stack.resize(reraise.argument, PyRef::Borrow(Py_None));
    if (!stack.empty()) {
      stack.front() = frame.Place();
      if (!stack.front()) return false;
    }
    stack.push_back(std::move(exception));
    frame.ContinueAt(reraise, {stack.data(), stack.size()});
    return true;
  }
  frame.RemoveFromTraceback();  // CPython adds the frame itself.
  return false;
}

Result Activation::Advance() {
  PyThreadState* thread = frame.thread();
  if (call_.slow_path.is_taken() && instruction().is_resumable) [[unlikely]]
    supervisor_.AdvanceSlowPath();
  // CPython cannot take over in the middle of one of its bytecodes, nor before a generator's start.
  const bool is_generator = bytecode.CanBeResumed();
  if (is_generator && (!instruction().is_resumable || position <= bytecode.start_of_generator()))
    return TakeStep();
  if (!instruction().is_resumable)
    return steps_until_ != kNoSteps || OnlySteps() ? TakeStep() : Enter(FindVariant().get());
  // Only a loop between two items makes up for entering a region for each.
  if (is_generator && (instruction().opcode == cpython::Opcode::kYield ||
                       (steps_until_ == kNoSteps && !OnlySteps() && !is_adopted_ &&
                        !bytecode.HasLoopWithoutYield())))
    return Result::kNeedsCPython;
  if (call_.has_given_up || !supervisor_.MayGoOn()) return Result::kNeedsCPython;
  // A bare `raise` adds nothing to the traceback, which `LeaveWithError` could not prevent.
  if (is_adopted_ && instruction().opcode == cpython::Opcode::kRaise &&
      instruction().handler == cpython::kNoPosition)
    return Result::kNeedsCPython;
  if (steps_until_ != kNoSteps || OnlySteps()) return TakeStep();
  if (cpython::IsInterrupted(thread)) {
    frame.MoveTo(instruction());
    if (PyRef exception = LetOthersRun(thread)) return Raise(std::move(exception));
  }
  return Enter(FindVariant().get());
}

Result Activation::TakeStep() {
  const int from = position;
  const bool is_last = steps_until_ == kOneStep || steps_until_ == from;
  call_.stats.graph_breaks += is_last && ends_in_break_ ? 1 : 0;
  if (Recorder* recorder = Recorder::Active())
    recorder->ChargeLine(frame.code(), instruction().line);
  const bool is_hot =
      call_.follows_frequent_exit || call_.slow_path.cause() == SlowPath::Cause::kProfiling;
  const bool follows_frequent_exit = call_.follows_frequent_exit;
  const Result result = is_hot || call_.slow_path.gathers_feedback() ? StepAndObserve() : Step();
  call_.follows_frequent_exit = follows_frequent_exit;
  if (is_hot && (entry_.profile.behaviours[from] & kRuns) == 0)
    call_.slow_path.NoteNewInstruction();
  if (is_hot) entry_.profile.behaviours[from] |= result == Result::kRaised ? kAnyBehaviour : kRuns;
  call_.has_deoptimized |= result == Result::kNeedsCPython && !supervisor_.is_walking();
  NoticeTools();
  const bool ends_replay = bytecode.LoopEnd(position) != cpython::kNoPosition ||
                           (bytecode.IsInHandler(from) && !bytecode.IsInHandler(position));
  if (is_last || ends_replay) steps_until_ = kNoSteps;
  return result;
}

void Activation::NoticeTools() {
  call_.has_given_up |= cpython::IsTraced(frame.thread()) || cpython::IsMonitored(frame.code()) ||
                        FrameInterceptor::OtherHook(frame.thread()) != call_.other_hook;
}

Result Activation::StepAndObserve() {
  const int from = position;
  if (ObserveOperands(entry_.profile, from, Borrowed(stack))) call_.slow_path.NoteNewFeedback();
  if (PyObject* method = call_.slow_path.gathers_feedback()
                             ? interpreter::SpecialMethodOf(instruction(), Borrowed(stack))
                             : nullptr)
    BeforeCall(method);
  const Result result = Step();
  AfterCall();
  if (result == Result::kDone && position == from + 1)
    ObserveResult(entry_.profile, from, Borrowed(stack));
  return result;
}

Result Activation::Enter(Variant* variant) {
  if (call_.slow_path.is_taken()) return Result::kDone;
  if (entry_.profile.compares_numbers_by_identity && instruction().is_resumable) {
    call_.has_deoptimized = true;
    supervisor_.MayStepInstead(nullptr);
    return Result::kNeedsCPython;
  }
  const bool is_ready = variant != nullptr && variant->job == nullptr;
  if (!is_ready && !supervisor_.MayStepInstead(variant)) return Result::kNeedsCPython;
  ErrorPolicy policy;
  if (is_ready) {
    if (variant->can_raise) policy = ErrorPolicy::Current(frame.thread(), inputs_);
    const bool may_run = call_.options.has_no_fallback || variant->MayRunUnder(policy);
    call_.has_given_up |= !runtime::HoldReserve() && call_.may_give_up;
    if (variant->has_code() && may_run && (runtime::HasReserve() || !call_.may_give_up))
      return RunRegion(*variant, policy);
  }
  // No code is run. A variant that has none is stepped as far as the exit at which it would end.
  inputs_.objects.Clear();
  supervisor_.NoteNoRegion();
  ResumePoint resume_point = {kReplay};
  if (is_ready && variant->only_exit.has_value()) {
    VariantExit& exit = variant->exits[*variant->only_exit];
    if (call_.options.has_no_fallback) NoteLastFailure(*variant, exit);
    call_.follows_frequent_exit = CountExit(*variant, exit);
    const std::vector<SnapshotPlan::Frame>& frames = variant->snapshots[exit.snapshot].frames;
    if (exit.kind == ExitKind::kError) {
      NoteExit(*variant, exit, "handed back to the interpreter at ");
      resume_point = Deoptimize();
    } else if (!frames.empty()) {
      resume_point = {frames[0].position,
                      exit.kind == ExitKind::kUnsupported && frames.size() == 1};
      if (resume_point.ends_in_break) NoteExit(*variant, exit, "graph break at ");
      call_.has_computed |= exit.kind == ExitKind::kLibraryCall;
    }
  } else if (is_ready || !call_.is_sampled()) {
    resume_point = Deoptimize();
  }
  return ContinueAfterExit({}, resume_point);
}

Result Activation::RunRegion(Variant& variant, const ErrorPolicy& policy) {
  absl::InlinedVector<LiveFrame, 2> inner;
  ResumePoint resume_point;
  {
    const FrameView view = View();
    RegionRun run(variant, frame, view, inputs_, policy);
    run.strategy = call_.options.strategy;
    run.must_finish = call_.options.has_no_fallback;
    run.supervisor = &supervisor_;
    run.host = this;
    run.other_hook = call_.other_hook;
    call_.follows_frequent_exit = false;
    steps_until_ = kNoSteps;
    run.account = call_.watch != nullptr ? &call_.watch->times : &times_of_decorated_code;
    supervisor_.NoteRegion(variant);
    const absl::StatusOr<VariantExit*> taken = run.Run(call_.stats.device);
    // Materialising adds to the count, by making objects escape.
    const absl::Cleanup count = [&] {
      const int64_t for_guards =
          std::exchange(inputs_.cost_of_guards, 0) / tuning::kTimeOfHostEvent.count();
      call_.host_events += run.host_events() + for_guards;
      supervisor_.CountEvents(for_guards);
      variant.has_run = true;
    };
    if (position != 0) supervisor_.NoteIterations(run.iterations);
    if (!taken.ok()) return ContinueWithoutNpu(taken.status(), std::move(run.exception));
    VariantExit& exit = **taken;
    call_.has_used_pool |= run.buffers.has_used_pool();
    const SnapshotPlan& plan = variant.snapshots[exit.snapshot];
    call_.has_computed |= variant.computes;
    Materializer made = run.Materialize(exit);
    if (!plan.writes.empty()) made.CarryOutWrites();
    if (variant.collects_summaries) DeliverSummaries(run.exception);
    if (exit.kind == ExitKind::kReturn) {
      PyObject* result = made.Get(plan.values[0]);
      position = exit.details.position;
      stack.clear();
      stack.push_back(PyRef::Borrow(result));
      if (!made.failed() && !run.exception) return Result::kReturned;
      return Abort(made.failed() ? TakeException() : std::move(run.exception));
    }
    if (run.stop.result.has_value()) {
      resume_point = ResumePointAfterGenericForm(variant, exit, run);
    } else {
      for (const SnapshotPlan::Frame& planned : std::span(plan.frames).subspan(1))
        inner.push_back(made.MakeFrame(planned));
      if (!WriteOutermostFrame(plan, made)) return RaiseOutOfMemory();
      resume_point =
          ResumePointOf(variant, run.inner_exit != nullptr ? *run.inner_exit : exit, run);
    }
    // The frames of a recursion that was in progress lie inside those of the snapshot.
    std::ranges::move(std::views::reverse(run.unwound), std::back_inserter(inner));
    if (run.stop.lacks_memory) {
      for (LiveFrame& live : std::views::reverse(inner)) {
        if (live.pushed.has_value()) live.pushed->Pop();
      }
      PyErr_NoMemory();
      return RaiseOutOfMemory();
    }
    // An exit needs memory of its own, so it would no longer be safe to enter compiled code.
    call_.has_given_up |= run.is_short_of_memory();
    resume_point.exception = std::move(run.exception);
  }
  inputs_.objects.Clear();
  return ContinueAfterExit({inner.data(), inner.size()}, resume_point);
}

// If the NPU has declined the work, the steps do it with NumPy. If it has failed, that is raised.
Result Activation::ContinueWithoutNpu(const absl::Status& cause, PyRef exception) {
  const bool is_declined = absl::IsFailedPrecondition(cause) || absl::IsResourceExhausted(cause);
  if (is_declined)
    Log(LogLevel::kInfo, absl::StrCat(ToString(frame.code()->co_qualname),
                                      " handed back to the interpreter: ", cause.message()));
  ResumePoint resume_point = Deoptimize();
  resume_point.exception = exception || is_declined ? std::move(exception) : DeviceErrorOf(cause);
  return ContinueAfterExit({}, resume_point);
}

// The old values are released only once the whole frame is written, so that a finaliser sees the
// new state.
bool Activation::WriteOutermostFrame(const SnapshotPlan& plan, Materializer& made) {
  const std::vector<int>& slots = plan.frames[0].slots;
  const cpython::Locals locals = frame.locals();
  References<32> replaced;
  replaced.Reserve(locals.size() + stack.size());
  for (PyRef& value : stack) replaced.Push(value.release());
  stack.resize(slots.size() - locals.size());
  for (int slot = 0; slot < std::ssize(slots); ++slot) {
    if (made.IsUntouched(slots[slot])) continue;
    PyObject* value = made.Get(slots[slot]);
    if (slot >= locals.size()) {
      stack[slot - locals.size()] = PyRef::Borrow(value);
    } else if (value != locals[slot]) {
      replaced.Push(frame.SwapLocal(slot, PyRef::Borrow(value)).release());
    }
  }
  position = plan.frames[0].position;
  return !made.failed();
}

Activation::ResumePoint Activation::Deoptimize() {
  call_.has_deoptimized = true;
  call_.has_given_up |= deopts_for_good || call_.options.has_no_fallback;
  return {kReplay};
}

void Activation::NoteMiss(Variant& variant, VariantExit& exit, PyObject* object) {
  const capture::core::ExitDetails& details = exit.details;
  FeedbackSlot& slot = details.profile->feedback_slots[{details.position, details.feedback_slot}];
  slot.Note(object);
  if (!std::exchange(exit.has_missed, true)) {
    slot.CountMiss();
    exit.cause = {Reason::kUnexpectedClass, Py_TYPE(object)->tp_name};
    NoteExit(variant, exit, "left a region at ");
  }
  // Code that runs for the first time, and has no loop to come back to, may hold all the call's
  // work.
  if (!supervisor_.ProfilesAfterMiss(entry_) && supervisor_.MayTakeSlowPath(variant) &&
      (variant.has_run || call_.is_sampled() || variant.snapshot_is_in_loop[exit.snapshot])) {
    call_.slow_path.BeginAfterMiss(
        variant, frame.code(),
        call_.is_sampled() ? tuning::kMostStepsBackToSite : tuning::kMostStepsAfterMiss);
  } else {
    variant.superseded = true;
  }
}

Activation::ResumePoint Activation::ResumePointOf(Variant& variant, VariantExit& exit,
                                                  const RegionRun& run) {
  const capture::core::ExitDetails& details = exit.details;
  if (run.exception) return Deoptimize();
  if (call_.is_stopped && exit.kind == ExitKind::kHost && !run.unexpected) return {};
  if (call_.options.has_no_fallback) NoteLastFailure(variant, exit);
  const bool is_surprise = run.needs_new_run || run.meets_finalizer || run.unexpected;
  call_.follows_frequent_exit = !is_surprise && CountExit(variant, exit);
  switch (exit.kind) {
    case ExitKind::kPoll:
      return {};
    case ExitKind::kUnsupported:
      NoteExit(variant, exit, "graph break at ");
      return {kOneStep, true};
    case ExitKind::kLibraryCall:
      call_.has_computed = true;
      [[fallthrough]];
    case ExitKind::kStep:
      NoteExit(variant, exit, "left a region at ");
      return {kOneStep};
    case ExitKind::kNotFinite:
      entry_.profile.meets_non_finite = variant.superseded = true;
      NoteExit(variant, exit, "left a region at ");
      return {};
    case ExitKind::kSpeculation:
      details.profile->failed_speculations.insert(details.position);
      variant.superseded = true;
      [[fallthrough]];
    case ExitKind::kContinue:
      NoteExit(variant, exit, "left a region at ");
      return {};
    case ExitKind::kHost:
      if (run.needs_new_run) return {};
      if (run.meets_finalizer) {
        exit.cause = Reason::kFinalizerMayRun;
        NoteExit(variant, exit, "left a region at ");
        return {kReplay};
      }
      if (run.unexpected && details.feedback_slot >= 0) {
        NoteMiss(variant, exit, run.unexpected.get());
        return {};
      }
      if (run.met_hoisted_container && !std::exchange(variant.superseded, true)) {
        entry_.profile.has_aliased_containers = true;
        return {};
      }
      break;
    case ExitKind::kError:
    case ExitKind::kReturn:  // `RunRegion` has dealt with a return.
      break;
  }
  NoteExit(variant, exit, "handed back to the interpreter at ");
  return Deoptimize();
}

Activation::ResumePoint Activation::ResumePointAfterGenericForm(Variant& variant, VariantExit& exit,
                                                                RegionRun& run) {
  LiveFrame& outermost = run.unwound.back();
  stack.assign(std::make_move_iterator(outermost.slots.begin()),
               std::make_move_iterator(outermost.slots.end()));
  position = outermost.position;
  run.unwound.pop_back();
  NoticeTools();
  if (run.stop.changed_input >= 0)
    NoteChangedInput(variant, run.stop.changed_input, entry_.profile);
  if (run.exception) call_.follows_frequent_exit = CountExit(variant, exit);
  if (run.stop.result == Result::kNeedsCPython)
    return {kOneStep, exit.kind == ExitKind::kUnsupported};
  return {.is_reraised = run.stop.result == Result::kReraised};
}

Result Activation::ContinueAfterExit(std::span<LiveFrame> inner, ResumePoint& resume_point) {
  if (inner.empty()) {
    steps_until_ = resume_point.steps_until;
    ends_in_break_ = resume_point.ends_in_break;
    if (!resume_point.exception) return Result::kDone;
    if (!resume_point.is_reraised) return Raise(std::move(resume_point.exception));
    RestoreException(std::move(resume_point.exception));
    return Result::kReraised;
  }
  steps_until_ = kNoSteps;
  frame.MoveTo(instruction());
  LiveFrame& callee = inner[0];
  // With no function, the call has returned already, and compiled code could not use its result.
  if (!callee.function) {
    if (resume_point.exception) return Raise(std::move(resume_point.exception));
    return interpreter::UseResult(*this, callee.use, std::move(callee.slots[0]));
  }
  // The callee is then a property or a `__getattr__`.
  const bool is_load = instruction().opcode == cpython::Opcode::kLoadAttribute;
  PyRef owner = is_load ? callee.FirstArgument() : PyRef();
  PyRef result =
      PyRef::Steal(CallWithEnoughStack([&] { return FinishCallee(inner, resume_point); }));
  if (!result && owner) interpreter::CompleteAttributeError(owner.get(), instruction().object);
  owner = {};
  return interpreter::UseResult(*this, callee.use, std::move(result));
}

PyObject* Activation::FinishCallee(std::span<LiveFrame> inner, ResumePoint& resume_point) {
  LiveFrame& callee = inner[0];
  const auto resume = [&](cpython::Frame real) {
    Activation activation(real, Manager().EntryFor(real.code()), call_);
    activation.NoticeTools();
    return activation.Resume(inner, resume_point);
  };
  if (callee.pushed.has_value()) {
    PyObject* returned = resume(*callee.pushed);
    callee.pushed->PopIfStillThere();
    return returned;
  }
  if (callee.use != ResultUse::kNextItem) return WithFreshFrame(callee.function.get(), resume);
  PyCodeObject* code = CodeOf(callee.function.get());
  PyRef& generator = stack.end()[-instruction().argument];
  generator = PyRef::Steal(NewSuspendedGenerator(
      callee.function.get(), Manager().ProfileOf(code).bytecode, 0, /*delegates=*/false, {}));
  return generator ? WithFrameOfGenerator(generator.get(), code, resume) : nullptr;
}

Result Activation::Raise(PyRef exception) {
  frame.MoveTo(instruction());
  RestoreException(std::move(exception));
  return Result::kRaised;
}

// The values that could not be materialised are missing from the frame. A handler can still run as
// long as none is missing from the part of the stack that it keeps.
Result Activation::RaiseOutOfMemory() {
  runtime::ReleaseReserve();
  call_.has_given_up = true;
  const std::span<PyObject* const> kept = Borrowed(stack).first(instruction().handler_depth);
  return std::ranges::count(kept, nullptr) == 0 ? Raise(TakeException()) : Abort(TakeException());
}

// A null result on the stack makes `Finish` or `Adopt` end the frame with the error set.
Result Activation::Abort(PyRef exception) {
  stack.clear();
  stack.emplace_back();
  RestoreException(std::move(exception));
  return Result::kReturned;
}

void Activation::ReleaseStack() {
  for (PyRef& value : stack) value = {};
}

void Activation::NoteGraphBreak(Variant& variant, int exit) {
  ++call_.stats.graph_breaks;
  if (!variant.exits[exit].logged) NoteExit(variant, variant.exits[exit], "graph break at ");
}

void Activation::BeforeCall(PyObject* callable) {
  // A call that is itself the graph break is left to CPython.
  if (!ends_in_break_ || (steps_until_ != kOneStep && steps_until_ != position) ||
      PyGen_CheckExact(callable))
    Intercept(callable, steps_until_ == kReplay);
}

void Activation::Intercept(PyObject* callable, bool may_be_cold) {
  // In accelerated code, the callee is accelerated by itself if it is to be.
  if (call_.watch != nullptr && !call_.slow_path.gathers_feedback()) return;
  if (PyMethod_Check(callable)) callable = PyMethod_GET_FUNCTION(callable);
  if (PyType_Check(callable) && call_.slow_path.gathers_feedback())
    callable = cpython::FindInType(AsType(callable), Name<"__init__">());
  const bool is_generator = callable != nullptr && PyGen_CheckExact(callable);
  // If capture has its own form of a function and yet it is called, only its real code will do.
  if (call_.has_given_up ||
      (!is_generator && (!IsUndecoratedFunction(callable) || capture::IsKnown(callable))))
    return;
  PyCodeObject* code = is_generator ? cpython::CodeOfGenerator(callable) : CodeOf(callable);
  if (code == nullptr || MakesGenerator(code) != is_generator) return;
  StaticFunctionManager::Entry& entry = Manager().EntryFor(code);
  const cpython::Bytecode& callee = entry.profile.bytecode;
  if (!is_generator && supervisor_.KeepsApart(callee)) return;
  if (is_generator && (!callee.CanBeResumed() || cpython::IsMonitored(code) ||
                       (!callee.HasLoopWithoutYield() && !call_.slow_path.gathers_feedback())))
    return;
  // Sampled code inlines the functions of installed packages too.
  if (call_.is_sampled() ? entry.profile.is_library : entry.profile.IsForeignTo(call_.root)) return;
  // A callee with no loop may never be called again, so it may be compiled only on a second call.
  const bool is_cold = may_be_cold && !call_.slow_path.is_taken() && !callee.HasLoopAfter(-1) &&
                       !std::exchange(entry.has_been_called, true);
  if (!is_cold) callee_.emplace(code, call_);
}

void Activation::AfterCall() { callee_.reset(); }

}  // namespace stillframe
