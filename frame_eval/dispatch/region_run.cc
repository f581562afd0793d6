#include "frame_eval/dispatch/region_run.h"

#include "frame_eval/cpython/frame.h"
#include "frame_eval/cpython/pending_error.h"
#include "frame_eval/manager/npu.h"
#include "frame_eval/manager/recorder.h"
#include "frame_eval/support/gil.h"
#include "runtime/math/fp_errors.h"
#include "runtime/status.h"
#include "runtime/tally.h"
#include "runtime/tuning.h"

namespace stillframe {

PyRef LetOthersRun(PyThreadState* thread) {
  if (PyErr_CheckSignals() < 0) return TakeException();
  if (!cpython::IsInterrupted(thread)) return {};
  // CPython attends to whatever is pending when it enters a function, even an empty one.
  const PyRef take_turn = FindInModule("stillframe._interpreter", "take_turn");
  if (!take_turn || PyRef::Steal(PyObject_CallNoArgs(take_turn.get()))) return {};
  PyRef exception = TakeException();
  // Our extra call must not be what passes the recursion limit, nor show in a traceback.
  if (PyErr_GivenExceptionMatches(exception.get(), PyExc_RecursionError) != 0) return {};
  if (const PyRef traceback = PyRef::Steal(PyException_GetTraceback(exception.get()))) {
    PyException_SetTraceback(exception.get(), FindAttribute(traceback.get(), "tb_next").get());
  }
  return exception;
}

RegionRun::RegionRun(Variant& variant, cpython::Frame real_frame, const FrameView& frame,
                     LoadedInputs& inputs, const ErrorPolicy& policy, RegionRun* caller)
    : ObjectRuntime(variant.inputs, inputs, frame, caller),
      variant_(variant),
      loaded_(inputs),
      real_frame_(real_frame),
      thread_(real_frame.thread()),

      outputs_(variant.output_count) {
  warning_errors = policy.warning_errors;
  stopping_errors = policy.stopping_errors;
  checked_kernels = variant.checked_kernels;
  if (variant.heap_plan.has_value() && caller == nullptr) OpenHeap(*variant.heap_plan);
}

RegionRun::~RegionRun() {
  if (operations_ == 0) return;
  runtime::tally.host_operations += operations_;
  if (generic_run_ != nullptr) runtime::tally.generic_forms += generic_run_->completed();
  if (heap_ != nullptr) runtime::tally.escaped_objects += heap_->escapes();
}

absl::StatusOr<VariantExit*> RegionRun::Run(runtime::DeviceCounts& counts) {
  const ActivityScope activity(thread_, ActivityScope::kCompiled, *account,
                               variant_.defers_writes || variant_.hoists_work);
  VariantExit* exit = nullptr;
  if (variant_.offloaded == nullptr) {
    exit = &RunWith(variant_.has_direct_calls ? OpenDirectCalls() : inputs_.slots.data());
  } else {
    runtime::DeviceCounts own;
    const absl::StatusOr<int64_t> number = RunOnNpu(own);
    TakeGil();
    counts.AddChange({}, own);
    if (!number.ok()) return number.status();
    exit = &Conclude({*number, 0});
  }
  runtime::tally.work.store(runtime::tally.work.load(std::memory_order_relaxed) + work_,
                            std::memory_order_relaxed);  // The GIL guards it.
  if (warnings.empty()) return exit;
  // The warnings arose first, so one that raises takes precedence over the pending exception.
  PyRef later = std::move(exception);
  GiveWarnings();
  if (!exception) exception = std::move(later);
  return exit;
}

VariantExit& RegionRun::RunWith(const int64_t* slots) {
  input_slots_ = slots;
  return Conclude(variant_.code->function()(this, slots, outputs_.data()));
}

absl::StatusOr<int64_t> RegionRun::RunOnNpu(runtime::DeviceCounts& counts) {
  const runtime::NpuSettings settings = NpuSettings();
  runtime::NpuLock turn;
  while (!turn.is_acquired()) {
    exception = LetOthersRun(thread_);
    if (exception || !AreInputsCurrent(plan_, inputs_))
      return absl::FailedPreconditionError("it was interrupted while it waited for the NPU");
    const ReleasedGil released;  // The thread that is using the NPU may need the GIL.
    turn.Await(tuning::kTimeBetweenTurns);
  }
  std::vector<runtime::HostArray> arrays = HostArrays(variant_.offloaded->plan(), inputs_);
  if (!variant_.accounts.empty()) Mark(0);
  BeginLongWork();
  SF_LET(device, turn.Device(settings));
  const runtime::DeviceCounts before = device->counts;
  absl::StatusOr<int64_t> exit = variant_.offloaded->Run(*device, *this, std::move(arrays),
                                                         inputs_.slots.data(), outputs_.data());
  counts.AddChange(before, device->counts);
  return exit;
}

VariantExit& RegionRun::Conclude(runtime::RegionOutcome outcome) {
  Flush();
  VariantExit& exit = variant_.exits[outcome.exit];
  CountWork(outcome.work);
  TakeGil();
  if (!stop.result.has_value()) KeepBorrowed(variant_.snapshots[exit.snapshot], outputs_.data());
  CountDirectCalls();
  RevealAll();
  if (!warnings.empty()) DropRepeatedWarnings(exit);
  return exit;
}

// A region that puts off assignments keeps the GIL. Otherwise its older assignment could overwrite
// one that another thread has made meanwhile.
void RegionRun::BeginLongWork() {
  const bool keeps_gil =
      variant_.defers_writes || (variant_.heap_plan.has_value() && variant_.heap_plan->keeps_gil);
  if (keeps_gil || std::exchange(has_released_gil_, true)) return;
  if (heap_ != nullptr) heap_->state().holds_gil = 0;
  PyEval_SaveThread();
  released_at_ = std::chrono::steady_clock::now();
}

void RegionRun::TakeGil() {
  if (!std::exchange(has_released_gil_, false)) return;
  PyEval_RestoreThread(thread_);
  if (heap_ != nullptr) heap_->state().holds_gil = 1;
  ForgetGenerator();
}

bool RegionRun::TakeForeignError() {
  if (!cpython::HasPendingError(thread_)) return false;
  TakeGil();
  TakeException();
  return true;
}

void RegionRun::Mark(int64_t location) {
  if (Recorder* recorder = Recorder::OfThread()) recorder->Charge(*variant_.accounts[location]);
}

// This goes by the clock, since the fuel for a built-in, such as a search of a list, is not known.
bool RegionRun::IsPollOverdue() {
  if (!cpython::IsInterrupted(thread_)) return false;
  const auto now = std::chrono::steady_clock::now();
  if (!interrupted_at_.has_value()) interrupted_at_ = now;
  return now - *interrupted_at_ >= tuning::kTimeBetweenTurns;
}

void RegionRun::CollectGarbage(absl::Span<const int64_t> roots) {
  if (!heap_->IsWorthCollecting(kept_bytes_)) return;
  TakeGil();
  if (!runtime::HasReserve()) return;
  std::vector<int64_t> all(roots.begin(), roots.end());
  if (calls_ != nullptr) AddRootsOfCallers(all);
  CollectHeap(all);
  if (std::exchange(polls_for_collection_, 0) > 0) --polls_;
}

bool RegionRun::Poll(bool keeps_work) {
  interrupted_at_.reset();
  CountWork(tuning::kWorkBetweenPolls);
  // A loop inside a transaction does not know the roots, but the loop around it may come soon.
  if (polls_for_collection_ > 0 && polls_for_collection_ < tuning::kMostPollsForCollection) {
    ++polls_for_collection_;
    wants_next_poll = true;
    work_of_operations_ += tuning::kWorkBetweenPolls;
    return true;
  }
  if (KeepsTooMuch(keeps_work) || (!must_finish && !runtime::HasReserve())) return false;
  // The supervisor needs the GIL, so a region that has released it asks less often.
  if (!has_released_gil_) CountDirectCalls();
  if (!has_released_gil_ && keeps_work && !supervisor->MayRegionGoOn(iterations)) return false;
  const bool needs_gil = std::exchange(has_performed_, false);
  // Signal handlers and other threads must see the pending assignments, which takes an exit.
  if (variant_.defers_writes && !must_finish)
    return !cpython::IsInterrupted(thread_) &&
           (!keeps_work || variant_.code_options.origin == Origin::kSampled ||
            ++polls_ < tuning::kPollsBetweenWrites);
  if (has_released_gil_ && !variant_.code_options.polls_always &&
      std::chrono::steady_clock::now() - released_at_ < tuning::kTimeBetweenTurns)
    return true;
  const bool was_unsupervised = has_released_gil_ && keeps_work;
  TakeGil();
  CountDirectCalls();
  if (was_unsupervised && !supervisor->MayRegionGoOn(iterations)) return false;
  ForgetGenerator();
  GiveWarnings();
  // A signal handler may write to an array from which hoisted work has already been computed.
  const bool goes_stale = variant_.hoists_work && keeps_work && cpython::IsInterrupted(thread_);
  if (!exception) exception = LetOthersRun(thread_);
  if (exception || (!must_finish && (goes_stale || !AreInputsCurrent(plan_, inputs_))))
    return false;
  if (!needs_gil) BeginLongWork();
  return true;
}

int64_t RegionRun::Perform(int64_t number, int64_t* slots) {
  TakeGil();
  has_performed_ = true;
  try {
    const objects::Operation& operation = variant_.operations[number];
    ++operations_;
    return operation.generic != nullptr ? RunGenericForm(operation, slots)
                                        : CarryOut(operation, slots);
  } catch (const std::bad_alloc&) {
    runtime::ReleaseReserve();
    DropError();
    return objects::kFailed;
  }
}

[[gnu::noinline]] int64_t RegionRun::RunGenericForm(const objects::Operation& operation,
                                                    int64_t* slots) {
  if (generic_run_ == nullptr) generic_run_ = std::make_unique<GenericRun>(*this);
  if (!generic_run_->Run(operation, slots)) return objects::kFailed;
  const int64_t for_drops = std::exchange(cost_of_drops_, 0) / tuning::kTimeOfHostEvent.count();
  further_events_ += for_drops;
  const bool is_look_due = supervisor->CountEvents(1 + for_drops);
  // A generic form may take any time, so a trial reads the clock sooner than for other operations.
  const bool is_reading_due =
      ++generic_forms_ % tuning::kGenericFormsBetweenReadings == 0 && supervisor->is_in_trial();
  return Account(
      is_look_due || is_reading_due ? tuning::kWorkBetweenPolls : tuning::kWorkOfGenericForm, 0);
}

inline int64_t RegionRun::Account(int64_t work, int64_t bytes) {
  work += bytes * tuning::kWorkOfKeptByte;
  const bool is_reading_due =
      operations_ % tuning::kOperationsBetweenReadings == 0 && supervisor->is_in_trial();
  // Collecting early keeps the heap in the processor's cache.
  const bool is_collection_due =
      heap_ != nullptr && polls_for_collection_ == 0 && heap_->IsWorthCollecting(kept_bytes_);
  if (is_collection_due) polls_for_collection_ = 1;
  if (is_reading_due || is_collection_due || IsPollOverdue()) work += tuning::kWorkBetweenPolls;
  work_of_operations_ += std::max<int64_t>(work, 0);
  return work;
}

int64_t RegionRun::CarryOut(const objects::Operation& operation, int64_t* slots) {
  if (operation.kind == objects::Operation::Kind::kCheckCall) return CheckCall(operation);
  if (operation.kind == objects::Operation::Kind::kCallFunction)
    return CallFunction(operation, slots);
  const bool calls_library = operation.kind == objects::Operation::Kind::kLibraryCall;
  if (calls_library && depth() == 0) real_frame_.MoveTo(*operation.place);
  // The call issues its own warnings at once, so those of the earlier work must go out first.
  if (calls_library && depth_ == 0 && !operation.is_repeated && !warnings.empty()) {
    GiveWarnings();
    if (exception) return objects::kFailed;
  }
  const int64_t bytes_before = kept_bytes_;
  const auto call_library = [&] {
    const ActivityScope activity(thread_, ActivityScope::kLibrary, *account);
    return CallLibrary(operation, slots);
  };
  int64_t work = calls_library ? call_library()
                 : operations_ % tuning::kOperationsBetweenTimings == 0
                     ? ExecuteAndTime(operation, slots)
                     : Execute(operation, slots);
  if (work != objects::kFailed && operation.changes_error_state && !RefreshErrorPolicy()) {
    needs_new_run = true;
    unexpected = PyRef::Borrow(Py_None);
    work = objects::kFailed;
  }
  if (work == objects::kFailed && operation.may_give_null && !exception) {
    meets_finalizer = met_hoisted_container = false;
    work = slots[0] = 0;
  }
  if (work == objects::kFailed) {
    if (calls_library && unexpected && !operation.is_repeated)
      unwound.push_back({.slots = {unexpected}});
    return work;
  }
  constexpr int64_t kCacheLine = 64;
  if (!calls_library)
    further_events_ += std::max<int64_t>(kept_bytes_ - bytes_before, 0) / kCacheLine;
  return Account(work, kept_bytes_ - bytes_before);
}

// Work on real objects takes the host at least as long as it takes CPython. So code that does
// little else needs a trial, unless leaving it for that would make unboxed containers real.
[[gnu::noinline]] int64_t RegionRun::ExecuteAndTime(const objects::Operation& operation,
                                                    int64_t* slots) {
  const int64_t real_before = real_operations_;
  const Time start = Clock::now();
  const int64_t work = Execute(operation, slots);
  if (work == objects::kFailed || real_operations_ == real_before) return work;
  const Time end = Clock::now();
  if (timed_since_ == Time()) timed_since_ = start;
  time_on_real_objects_ += (end - start) * tuning::kOperationsBetweenTimings;
  if (end - timed_since_ < tuning::kTimeOfLookAtRealObjects) return work;
  const Duration elapsed = end - std::exchange(timed_since_, end);
  const Duration on_real_objects = std::min(std::exchange(time_on_real_objects_, {}), elapsed);
  further_events_ += on_real_objects / tuning::kTimeOfHostEvent;
  // One operation may have been slow by chance.
  slow_looks_ =
      Ratio(on_real_objects, elapsed) >= tuning::kShareOfRealObjectsForTrial ? slow_looks_ + 1 : 0;
  if (slow_looks_ < tuning::kSlowLooksForTrial ||
      (heap_ != nullptr && heap_->HasMadeContainers()) || !supervisor->AskForLook())
    return work;
  return work + tuning::kWorkBetweenPolls;
}

bool RegionRun::RefreshErrorPolicy() {
  if (!variant_.can_raise) return true;
  const ErrorPolicy policy = ErrorPolicy::Current(thread_, inputs_);
  warning_errors = policy.warning_errors;
  stopping_errors = policy.stopping_errors;
  return must_finish || variant_.MayRunUnder(policy);
}

void RegionRun::DropRepeatedWarnings(const VariantExit& exit) {
  if (exit.kind == ir::ExitKind::kPoll) return;  // A poll's snapshot leaves no work to repeat.
  DropWarningsSince(exit.snapshot, variant_.snapshot_is_in_loop[exit.snapshot],
                    variant_.error_sites, *this);
}

void RegionRun::GiveWarnings() {
  const auto globals_at = [this](int location) {
    return PyFunction_GET_GLOBALS(inputs_.objects[variant_.location_functions[location]]);
  };
  if (!exception && !GiveFpWarnings(warnings, variant_.error_sites, variant_.locations,
                                    variant_.library_locations, globals_at))
    exception = TakeException();
}

}  // namespace stillframe
