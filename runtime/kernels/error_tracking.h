// Finds out which steps of a fused kernel have raised an arithmetic error, since a warning must
// name the one operation that caused it.
//
// The usual form of a kernel leaves only one set of flags for all its steps. When those show an
// error, the work is repeated by a checked form, which reads the flags after each step. A kernel
// that overwrites its own input cannot be repeated, so it stops before it stores the first wrong
// element, and the checked form does the rest.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/types/span.h"

namespace stillframe::runtime {

// What a kernel and its caller tell each other, mostly about arithmetic errors.
struct KernelReport {
  static constexpr int kMostLoops = 64;

  // A kernel that is able to stop does so when it meets one of these errors.
  uint32_t stopping_errors = 0;
  uint32_t has_stopped = 0;
  // A checked kernel adds the errors of each step to a byte here, by the step's slot.
  uint8_t* step_errors = nullptr;
  // Once the kernel has stopped, this is each loop's index at the first element that is not done.
  std::array<int64_t, kMostLoops> position;
  // If `term_count` is not 0, a sum in NumPy's order adds only this range of its terms. These
  // fields come last, because the machine code in packages depends on the offsets of the others.
  int64_t first_term = 0;
  int64_t term_count = 0;
};

// Slots number the entries of `step_errors`. The first is for a reduction's combining operation.
inline constexpr int kCombiningSlot = 0;
constexpr int SlotOfStep(int step) { return step + 1; }

// A kernel's arguments are its extents, then for each array a pointer and one stride in bytes per
// loop, then its scalars. The first array is the output. Any box of the nest is therefore run by
// the same code with other pointers and extents. Returns the errors that it found in software.
//
// A last argument is read only by the runtime. The first loop may stand for several merged axes,
// and this is the extent of the outermost of them. If `streams` is set, the kernel may use
// non-temporal stores. A reduction needs a report only in its checked form.
using KernelFunction = uint32_t (*)(const int64_t* arguments, int64_t streams,
                                    KernelReport* report);

// The checked form of one kernel. Most are never needed, so the host compiles it on demand.
class CheckedKernel {
 public:
  CheckedKernel(int step_count, int64_t identity)
      : slot_count_(SlotOfStep(step_count)), identity_(identity) {}
  CheckedKernel(const CheckedKernel&) = delete;
  CheckedKernel& operator=(const CheckedKernel&) = delete;
  virtual ~CheckedKernel() = default;

  // Any thread may call this. It returns null if the kernel cannot be compiled.
  virtual KernelFunction Function() = 0;
  int slot_count() const { return slot_count_; }
  // The bits with which each element of a reduction's output starts.
  int64_t identity() const { return identity_; }

  // Set if the last launch has had an error. The next one then starts with the checked form.
  std::atomic<bool> is_preferred = false;

 private:
  int slot_count_;
  int64_t identity_;
};

// Collects the errors of each step over the parts of one launch, which may run on several threads.
class StepErrors {
 public:
  // Nothing is tracked if there is no checked kernel, or if no error would cause a warning.
  void Start(CheckedKernel* kernel, uint32_t warning_errors) {
    kernel_ = warning_errors != 0 ? kernel : nullptr;
    warning_errors_ = warning_errors;
    starts_checked_ = kernel_ != nullptr && kernel_->is_preferred.load(std::memory_order_relaxed);
  }

  CheckedKernel* kernel() const { return kernel_; }
  bool starts_checked() const { return starts_checked_; }
  uint32_t warning_errors() const { return warning_errors_; }
  // The errors of each slot. This is empty unless the checked form has run and found some.
  absl::Span<const uint8_t> by_slot() const { return by_slot_; }

  void Add(absl::Span<const uint8_t> by_slot) {
    const std::scoped_lock lock(mutex_);
    by_slot_.resize(by_slot.size());
    for (size_t slot = 0; slot < by_slot.size(); ++slot) by_slot_[slot] |= by_slot[slot];
  }

 private:
  CheckedKernel* kernel_ = nullptr;
  uint32_t warning_errors_ = 0;
  bool starts_checked_ = false;
  std::mutex mutex_;
  std::vector<uint8_t> by_slot_;
};

}  // namespace stillframe::runtime
