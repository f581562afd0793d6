// Holds the state of one run of a compiled region, and defines how a region is called.
//
// Compiled code passes the context to the runtime's functions. It owns the run's buffers, its batch
// of deferred kernels, its tape and its pending warnings. The host overrides the virtual functions,
// which lets the runtime call back into Python without depending on it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/kernels/batch.h"
#include "runtime/math/fp_errors.h"
#include "runtime/memory/buffers.h"
#include "runtime/memory/tape.h"
#include "runtime/strategy.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {

// An arithmetic error that the host is to report as a warning.
struct FpWarning {
  static constexpr int kUnknown = -1;

  // The number of the place in the graph that can raise the errors.
  int64_t site;
  uint32_t errors;
  // Which step of a kernel has raised them, as `SlotOfStep` numbers it.
  int slot = kUnknown;
  // How many occurrences the host has yet to report.
  int64_t repeats = 1;
  bool was_reported = false;
  // The value of `polls` at the first occurrence. It is known only if a poll is sure to come before
  // the site runs again.
  int64_t first_poll = kUnknown;
};

// The counters of a region's loops; see `ir::PollAttributes::counter`.
using IterationCounts = std::array<int64_t, 4>;

class CallContext {
 public:
  CallContext() = default;
  CallContext(const CallContext&) = delete;
  CallContext& operator=(const CallContext&) = delete;
  virtual ~CallContext() = default;

  // Called by loops after a bounded amount of work. Returns false to make the region leave.
  // If `keeps_work` is false, leaving would lose what the loop has done so far.
  virtual bool Poll(bool /*keeps_work*/) { return true; }

  // Carries out one of the host's own operations. `slots` holds the operands and takes the results.
  // Returns the work done, or a negative number to make the region leave.
  virtual int64_t Perform(int64_t /*operation*/, int64_t* /*slots*/) { return -1; }
  // Deals with an exit that a direct call has taken, other than a simple return. Its results are
  // those of `Perform`. See direct_calls.h.
  virtual int64_t FinishCall(int64_t /*operation*/, int64_t /*exit*/, int64_t* /*slots*/) {
    return -1;
  }
  // Called before some polls, with all of the host's objects that are still live in the region.
  virtual void CollectGarbage(absl::Span<const int64_t> /*roots*/) {}
  // Called before work that is long enough to let the host's other threads run.
  virtual void BeginLongWork() {}
  // Called after another library's loop has run. Returns whether the loop has raised an exception,
  // and clears the exception.
  virtual bool TakeForeignError() { return false; }
  // Called by a region that is being timed, when it reaches one of its graph's source locations.
  virtual void Mark(int64_t /*location*/) {}

  // Records a warning for those errors that call for one. Returns false if any is a stopping error.
  // The operation must then leave no effect, so that the host can repeat it and react in its own
  // way.
  bool NoteFpErrors(int64_t site, uint32_t errors) {
    if ((errors & stopping_errors) != 0) return false;
    errors &= (errors & kMayOccur) != 0 ? 0 : warning_errors;
    if (errors == 0) return true;
    AddWarning({site, errors});
    return true;
  }

  // These serve fused kernels, where a warning must name the step that has caused it. See
  // error_tracking.h.
  CheckedKernel* CheckedKernelAt(int64_t site) const {
    return site < std::ssize(checked_kernels) ? checked_kernels[site].get() : nullptr;
  }
  void Track(int64_t site, StepErrors& step_errors) const {
    step_errors.Start(CheckedKernelAt(site), warning_errors);
  }
  bool NoteFpErrors(int64_t site, uint32_t errors, const StepErrors& step_errors);

  // Stamps the warnings from index `first` on with the present count of polls. If there are any, it
  // returns enough work to make the next iteration of a loop poll. An exit can then tell whether
  // they come from the iteration that it rolls back.
  int64_t StampWarnings(size_t first) {
    for (size_t i = first; i < warnings.size(); ++i) warnings[i].first_poll = polls;
    return first < warnings.size() ? tuning::kWorkBetweenPolls : 0;
  }

  // Adds the unreported warnings of a context that has run part of a parallel loop.
  void TakeWarnings(const CallContext& other) {
    for (FpWarning warning : other.warnings) {
      warning.first_poll = FpWarning::kUnknown;
      if (warning.repeats != 0) AddWarning(warning);
    }
  }

  // Must be called before work that has no poll in it, so that the host can let its other threads
  // run if the work is long.
  void NoteWork(int64_t work) {
    if (work < tuning::kLongWork) return;
    keeps_to_one_thread = true;
    BeginLongWork();
  }

  // The same for a call of BLAS or LAPACK. They have threads of their own, so before a long call
  // our idle workers are put to sleep.
  void NoteWorkOfLibrary(int64_t work);

  int threads() const;
  // Returns a buffer with one reference, or null if there is not enough memory.
  Buffer* AllocateBytes(size_t bytes, bool zeroed);

  // Any code that touches arrays, other than by launching a kernel, must first call `Flush` to run
  // the deferred kernels. It returns false if one of them has met a stopping error.
  bool has_batch() const { return batch_ != nullptr && !batch_->empty(); }
  Batch& batch();
  bool Flush() { return !has_batch() || RunBatch(); }

  Tape& tape() {
    if (tape_ == nullptr) tape_ = std::make_unique<Tape>(buffers);
    return *tape_;
  }

  Strategy strategy;
  int64_t polls = 0;
  IterationCounts iterations = {};
  // `Poll` may set this, to be called again at the very next loop head.
  bool wants_next_poll = false;
  // The data that the fast paths of the host's operations work on.
  void* host_state = nullptr;
  // Set by work that has threads of its own or takes a lock. A loop around such work gains nothing
  // by running in parallel.
  bool keeps_to_one_thread = false;
  BufferSet buffers;
  // The arithmetic errors that cause a warning, and those that make the region leave before the
  // operation has any effect. Errors in neither mask are ignored.
  uint32_t warning_errors = 0;
  uint32_t stopping_errors = 0;
  std::vector<FpWarning> warnings;
  // The checked form of the kernel at each site. An entry is null if the flags of the whole kernel
  // are enough to tell which step has raised an error.
  absl::Span<const std::unique_ptr<CheckedKernel>> checked_kernels;

 private:
  // Merges repeats. The sites of a loop body alternate, so any earlier entry may be the one to
  // match.
  void AddWarning(const FpWarning& added) {
    for (FpWarning& warning : warnings) {
      if (warning.site != added.site || warning.errors != added.errors ||
          warning.slot != added.slot)
        continue;
      warning.repeats += added.repeats;
      return;
    }
    warnings.push_back(added);
  }

  bool RunBatch();

  std::unique_ptr<Batch> batch_;
  std::unique_ptr<Tape> tape_;
};

struct RegionOutcome {
  int64_t exit;
  int64_t work;  // The work since the last poll, in the units of `KernelInfo::cost`.
};

// The entry point of a compiled region. It writes the values of the exit that it takes to
// `outputs`, and may leave a batch that the caller must flush. Inputs and outputs are 64-bit slots,
// each of which holds a scalar in its low bytes, a pointer, or a buffer's handle.
using RegionFunction = RegionOutcome (*)(CallContext* context, const int64_t* inputs,
                                         int64_t* outputs);

}  // namespace stillframe::runtime
