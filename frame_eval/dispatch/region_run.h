// One run of a variant's machine code, and what it needs from Python meanwhile.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "frame_eval/deopt/fp_warnings.h"
#include "frame_eval/deopt/materialize.h"
#include "frame_eval/manager/variant.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "runtime/platform/reserve.h"

namespace stillframe {

// Lets signal handlers, other threads and the collector run. Returns what they raise.
PyRef LetOthersRun(PyThreadState* thread);

class RegionRun final : public objects::ObjectRuntime {
 public:
  RegionRun(Variant& variant, cpython::Frame real_frame, const FrameView& frame,
            const LoadedInputs& inputs, const ErrorPolicy& policy, RegionRun* caller = nullptr);
  ~RegionRun() override;

  // Returns the exit that was taken, with the GIL held and the warnings given. If the NPU fails or
  // declines, nothing has happened.
  absl::StatusOr<VariantExit*> Run(runtime::DeviceCounts& counts);

  // Reads the exit's snapshot.
  Materializer Materialize(const VariantExit& exit) {
    return {variant_.snapshots[exit.snapshot], inputs_, outputs_.data(), kept_, heap_.get()};
  }

  // See ledger.h.
  int64_t gain_of_work() const { return work_ / kWorkPerSaving; }
  int64_t gain_of_operations() const {
    const int64_t of_heap = heap_ != nullptr
                                ? kCostOfUnboxedHeap + (kCostOfEscape * heap_->escapes()) +
                                      (kCostOfEscapedItem * heap_->escaped_items())
                                : 0;
    return saving_of_operations_ - cost_of_operations_ - (kCostOfOperation * operations_) - of_heap;
  }

  bool is_short_of_memory() const { return lacks_stack_ || !runtime::HasReserve(); }

  bool must_finish = false;  // It goes on with what it has read, whatever others have changed.

  // If the region has left in the middle of recursive calls: their frames from the innermost, and
  // the exit that the innermost has taken, unless that has returned.
  std::vector<LiveFrame> unwound;
  VariantExit* inner_exit = nullptr;

 private:
  explicit RegionRun(RegionRun* caller);

  VariantExit& RunWith(const int64_t* slots);
  absl::StatusOr<int64_t> RunOnNpu(runtime::DeviceCounts& counts);
  VariantExit& Conclude(runtime::RegionOutcome outcome);
  bool Poll(bool keeps_work) override;
  int64_t Perform(int64_t number, int64_t* slots) override;
  int64_t CarryOut(const objects::Operation& operation, int64_t* slots);
  void CollectGarbage(absl::Span<const int64_t> roots) override;
  void BeginLongWork() override;
  bool TakeForeignError() override;
  void Mark(int64_t location) override;
  void TakeGil();
  void CountWork(int64_t spent) {
    work_ += std::max<int64_t>(spent - std::exchange(work_of_operations_, 0), 0);
  }
  bool IsPollOverdue();
  int64_t Descend(const objects::Operation& operation);
  int64_t Recurse(const objects::Operation& operation, int64_t* slots);
  int64_t Unwind(RegionRun& callee, VariantExit& exit);
  void DropRepeatedWarnings(const VariantExit& exit);
  void GiveWarnings();

  Variant& variant_;
  cpython::Frame real_frame_;
  PyThreadState* thread_;

  int depth_ = 0;  // In frames, below the outermost run's first.
  const int64_t* input_slots_ = nullptr;
  absl::InlinedVector<int64_t, 32> outputs_;
  int64_t work_ = 0;
  int64_t work_of_operations_ =
      0;  // Since the last poll. It brings the next nearer, but saves nothing.
  int64_t saving_of_operations_ = 0;
  int64_t operations_ = 0;
  int polls_ = 0;
  bool has_performed_ = false;  // Since the last poll.
  bool has_released_gil_ = false;
  bool lacks_stack_ = false;
  std::chrono::steady_clock::time_point released_at_;
  std::optional<std::chrono::steady_clock::time_point> interrupted_at_;
};

}  // namespace stillframe
