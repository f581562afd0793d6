// What one run of a compiled region has beside its arguments.
#pragma once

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

  int64_t site;
  uint32_t errors;
  int slot = kUnknown;  // Of the kernel's step that has raised them.
  int64_t repeats = 1;  // Those that the host has yet to report.
  bool was_reported = false;
  // The count of polls when it first arose, if a poll is sure to come before its site runs again.
  int64_t first_poll = kUnknown;
};

// The host derives from this class.
class CallContext {
 public:
  CallContext() = default;
  CallContext(const CallContext&) = delete;
  CallContext& operator=(const CallContext&) = delete;
  virtual ~CallContext() = default;

  // Called by loops after a bounded amount of work. Returns false to make the region leave.
  // Without `keeps_work`, leaving would lose what the loop has done.
  virtual bool Poll(bool /*keeps_work*/) { return true; }

  // Carries out one of the host's own operations. `slots` holds the operands and takes the results.
  // Returns the work done, or a negative number to make the region leave.
  virtual int64_t Perform(int64_t /*operation*/, int64_t* /*slots*/) { return -1; }
  // Called before some polls, with all of the host's objects that the region still has a use for.
  virtual void CollectGarbage(absl::Span<const int64_t> /*roots*/) {}
  // Called before work that is long enough to let the host's other threads run.
  virtual void BeginLongWork() {}
  // Called after another library's loop has run. Returns whether that has raised, and forgets it.
  virtual bool TakeForeignError() { return false; }
  // Called by a region that is timed, as it comes to one of its graph's locations.
  virtual void Mark(int64_t /*location*/) {}

  // Returns false if the operation must leave no effect, so that the host can do it again and react
  // in its own way.
  bool NoteFpErrors(int64_t site, uint32_t errors) {
    if ((errors & stopping_errors) != 0) return false;
    errors &= (errors & kForeseen) != 0 ? 0 : warning_errors;
    if (errors == 0) return true;
    AddWarning({site, errors});
    return true;
  }

  // For a kernel, whose steps may have to be told apart.
  CheckedKernel* CheckedKernelAt(int64_t site) const {
    return site < std::ssize(checked_kernels) ? checked_kernels[site].get() : nullptr;
  }
  void Track(int64_t site, StepErrors& step_errors) const {
    step_errors.Start(CheckedKernelAt(site), warning_errors);
  }
  bool NoteFpErrors(int64_t site, uint32_t errors, const StepErrors& step_errors);

  // Called by an operation that has added the warnings from `first` on. It returns enough work for
  // the next iteration of a loop to poll, by which an exit can tell whether they are from its own.
  int64_t DateWarnings(size_t first) {
    for (size_t i = first; i < warnings.size(); ++i) warnings[i].first_poll = polls;
    return first < warnings.size() ? tuning::kWorkBetweenPolls : 0;
  }

  void TakeWarnings(const CallContext& other) {
    for (FpWarning warning : other.warnings) {
      warning.first_poll = FpWarning::kUnknown;
      if (warning.repeats != 0) AddWarning(warning);
    }
  }

  // Called before work that is done in one go.
  void NoteWork(int64_t work) {
    if (work < tuning::kLongWork) return;
    keeps_to_one_thread = true;
    BeginLongWork();
  }

  // Likewise, for BLAS or LAPACK, which have threads of their own.
  void NoteWorkOfLibrary(int64_t work);

  int threads() const;
  Buffer* AllocateBytes(size_t bytes, bool zeroed);

  // Whatever touches arrays, other than by launching a kernel, must first flush the batch. That
  // returns false as `NoteFpErrors` does.
  bool has_batch() const { return batch_ != nullptr && !batch_->empty(); }
  Batch& batch();
  bool Flush() { return !has_batch() || RunBatch(); }

  Tape& tape() {
    if (tape_ == nullptr) tape_ = std::make_unique<Tape>(buffers);
    return *tape_;
  }

  Strategy strategy;
  int64_t polls = 0;
  void* host_state = nullptr;  // What the shortcuts of the host's operations work on.
  // Set by work that a loop gains nothing by sharing: it has threads of its own, or takes a lock.
  bool keeps_to_one_thread = false;
  BufferSet buffers;
  // Errors in neither mask are ignored.
  uint32_t warning_errors = 0;
  uint32_t stopping_errors = 0;
  std::vector<FpWarning> warnings;
  // By site. It is null where the flags of the whole kernel say enough.
  absl::Span<const std::unique_ptr<CheckedKernel>> checked_kernels;

 private:
  // The sites of a loop body take turns, so an earlier entry may be this site's.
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
  int64_t work;  // Since the last poll, in the units of a kernel's cost.
};

// A region writes the values of the exit that it takes to `outputs`, and may leave a batch to
// flush. A slot holds a scalar in its low bytes, a pointer, or a buffer's handle.
using RegionFunction = RegionOutcome (*)(CallContext* context, const int64_t* inputs,
                                         int64_t* outputs);

}  // namespace stillframe::runtime
