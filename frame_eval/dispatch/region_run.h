// Runs a variant's machine code once, and serves the requests that the code makes meanwhile.
//
// Compiled code knows nothing of Python. It calls back through `runtime::CallContext` to poll, to
// work on objects and to announce long work, and this class answers with the GIL in the right
// state. A callback that fails makes the region take an exit. The `Activation` then reads the
// reason from this object, and rebuilds the frames from its output slots; see activation.h.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "frame_eval/deopt/fp_warnings.h"
#include "frame_eval/deopt/materialize.h"
#include "frame_eval/dispatch/generic_run.h"
#include "frame_eval/dispatch/supervisor.h"
#include "frame_eval/manager/variant.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "runtime/direct_calls.h"
#include "runtime/platform/reserve.h"

namespace stillframe {

// Lets signal handlers, other threads and the garbage collector run. Returns any exception raised.
PyRef LetOthersRun(PyThreadState* thread);

// What a generic form needs of the activation that runs the region.
class RegionHost {
 public:
  virtual ~RegionHost() = default;

  // Empties the stack with which the region was entered. The inputs hold what is still needed.
  virtual void ReleaseStack() = 0;
  // Between these two, a call of the callable is compiled too, if it is of the right sort.
  virtual void InterceptCall(PyObject* callable) = 0;
  virtual void EndInterception() = 0;
  virtual void NoteGraphBreak(Variant& variant, int exit) = 0;
};

class RegionRun final : public objects::ObjectRuntime {
 public:
  RegionRun(Variant& variant, cpython::Frame real_frame, const FrameView& frame,
            LoadedInputs& inputs, const ErrorPolicy& policy, RegionRun* caller = nullptr);
  ~RegionRun() override;

  // Returns the exit that was taken. By then the GIL is held and the warnings have been issued. An
  // error means that the NPU has failed or declined, and that the run has had no effect.
  absl::StatusOr<VariantExit*> Run(runtime::DeviceCounts& counts);

  // Returns a materialiser for the exit's snapshot. It must not outlive this run.
  Materializer Materialize(const VariantExit& exit) {
    return {variant_.snapshots[exit.snapshot], inputs_, outputs_.data(), kept_, heap_.get()};
  }

  // How many operations on objects have taken no fast path. Each item that has escaped counts as
  // one more, and so does each cache line of the objects that they have made.
  int64_t host_events() const {
    return operations_ + further_events_ + (heap_ != nullptr ? heap_->escaped_items() : 0);
  }
  bool is_short_of_memory() const { return lacks_stack_ || !runtime::HasReserve(); }

  // Keeps a poll from leaving the region, unless it raises. The region then goes on with the inputs
  // that it has read, even if another thread has changed them.
  bool must_finish = false;
  // It may stop the region at a poll.
  Supervisor* supervisor = nullptr;
  RegionHost* host = nullptr;
  cpython::FrameEvaluator other_hook = nullptr;  // See `CallRecord`.
  Times* account = nullptr;                      // For the sampler.

  // The frames that lie inside those of the exit's snapshot, from the innermost. They belong to
  // calls that were in progress. If a function or a library call has returned an
  // object of an unexpected class, the first entry has no function and holds that result.
  std::vector<LiveFrame> unwound;
  // The exit of the innermost call that did not return, if there is one. It takes the
  // place of this run's exit in deciding how to resume.
  VariantExit* inner_exit = nullptr;

  // Says how a generic form has ended the region after its instruction. The exit's snapshot is then
  // out of date, and `unwound` has all the frames.
  struct Stop {
    std::optional<interpreter::Result> result;
    int changed_input = -1;
    bool lacks_memory = false;  // Some values are missing from the stacks.
  };
  Stop stop;

 private:
  friend class GenericRun;

  // Reads NumPy's error state again. Returns false if the region may not run under it.
  bool RefreshErrorPolicy();
  VariantExit& RunWith(const int64_t* slots);
  absl::StatusOr<int64_t> RunOnNpu(runtime::DeviceCounts& counts);
  // Finishes any batched kernels, takes the GIL back, and returns the exit.
  VariantExit& Conclude(runtime::RegionOutcome outcome);
  bool Poll(bool keeps_work) override;
  int64_t Perform(int64_t number, int64_t* slots) override;
  int64_t RunGenericForm(const objects::Operation& operation, int64_t* slots);
  // Adds what the time and the memory of an operation mean for the next poll, and returns the sum.
  int64_t Account(int64_t work, int64_t bytes);
  int64_t CarryOut(const objects::Operation& operation, int64_t* slots);
  int64_t ExecuteAndTime(const objects::Operation& operation, int64_t* slots);
  void CollectGarbage(absl::Span<const int64_t> roots) override;
  void BeginLongWork() override;
  bool TakeForeignError() override;
  void Mark(int64_t location) override;
  void TakeGil();
  // Adds consumed fuel to `work_`, less the part that operations on objects account for.
  void CountWork(int64_t spent) {
    work_ += std::max<int64_t>(spent - std::exchange(work_of_operations_, 0), 0);
  }
  // Whether a signal or another thread has waited so long that the next iteration should poll.
  bool IsPollOverdue();
  // Drops the warnings from work since the exit's snapshot, because that work will be repeated.
  void DropRepeatedWarnings(const VariantExit& exit);
  void GiveWarnings();

  // This group is in function_calls.cc. The first makes a nested run.
  explicit RegionRun(RegionRun* caller);
  // Returns the input slots for a region that makes direct calls.
  int64_t* OpenDirectCalls();
  // How many Python frames the calls in progress stand for.
  int64_t depth() const;
  void CountDirectCalls();
  void AddRootsOfCallers(std::vector<int64_t>& roots) const;
  // Checks that the recursion limit and the stack allow a call, and polls.
  int64_t CheckCall(const objects::Operation& operation);
  int64_t CallFunction(const objects::Operation& operation, int64_t* slots);
  // Returns false if memory ran out.
  bool PassArguments(const objects::Operation& operation, const int64_t* slots, RegionRun& callee);
  int64_t CallInThisRun(const objects::Operation& operation, int64_t* slots);
  int64_t CallInNestedRun(const objects::Operation& operation, int64_t* slots);
  int64_t FinishCall(int64_t number, int64_t exit, int64_t* slots) override;
  // Delivers what the call has returned. After any other exit, it unwinds.
  int64_t TakeResult(const objects::Operation& operation, RegionRun& callee, VariantExit& exit,
                     int64_t* slots);
  // Materialises the frames of a call that has left early, and makes its caller leave too.
  int64_t Unwind(RegionRun& callee, VariantExit& exit);
  // Gives up those frames, and has the caller raise the error that is set.
  int64_t Abandon();
  int64_t AbandonIfOutOfMemory(absl::FunctionRef<int64_t()> work);

  Variant& variant_;
  LoadedInputs& loaded_;  // The same as `inputs_`, which only a generic form may change.
  std::unique_ptr<GenericRun> generic_run_;
  cpython::Frame real_frame_;
  PyThreadState* thread_;

  // How many Python frames the outer runs stand for. It is 0 in the outermost run.
  int depth_ = 0;
  const int64_t* input_slots_ = nullptr;
  // These two are set if the region makes direct calls. The first holds the second.
  std::vector<int64_t> direct_memory_;
  runtime::DirectCalls* calls_ = nullptr;
  absl::InlinedVector<int64_t, 32> outputs_;
  int64_t work_ = 0;
  // The fuel that operations on objects have consumed since the last poll. It brings the next poll
  // nearer, but does not count as the work of compiled code.
  int64_t work_of_operations_ = 0;
  int64_t operations_ = 0;
  int64_t generic_forms_ = 0;
  int64_t further_events_ = 0;  // See `host_events`. It includes those of nested runs.
  // This is estimated from a sample of the operations.
  Duration time_on_real_objects_ = {};
  Time timed_since_;
  int slow_looks_ = 0;
  int polls_ = 0;
  // It counts from 1 once a collection is due, and is 0 again after one.
  int64_t polls_for_collection_ = 0;
  // An operation on objects has run since the last poll, so the next poll keeps the GIL.
  bool has_performed_ = false;
  bool has_released_gil_ = false;
  bool lacks_stack_ = false;
  std::chrono::steady_clock::time_point released_at_;
  std::optional<std::chrono::steady_clock::time_point> interrupted_at_;
};

}  // namespace stillframe
