// Pairs a kernel with its arguments, and runs it outside a batch.
//
// A kernel is a compiled loop nest, and any box of its iterations can be run by changing only its
// pointers and extents. `Nest` is a cheap view that does this slicing. Threads, strips, dry runs
// and the tracking of arithmetic errors are all built on it.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "runtime/kernels/combine.h"
#include "runtime/kernels/error_tracking.h"
#include "runtime/kernels/kernel_info.h"
#include "runtime/kernels/strided.h"

namespace stillframe::runtime {

// The inner loop is cut only at multiples of this, so that no cache line or vector is split.
inline constexpr int64_t kInnerGranule = 64;

using Arguments = absl::InlinedVector<int64_t, 96>;

class Nest {
 public:
  // With a null kernel, the nest copies its second array to its first.
  Nest(KernelFunction kernel, const KernelInfo& info, const int64_t* arguments)
      : kernel_(kernel), info_(&info), arguments_(arguments) {}

  Nest With(const int64_t* arguments) const {
    Nest other = *this;
    other.arguments_ = arguments;
    return other;
  }

  // Returns the same nest, set to record which steps its arithmetic errors come from.
  Nest Tracking(StepErrors& step_errors) const {
    Nest other = *this;
    other.step_errors_ = step_errors.kernel() != nullptr ? &step_errors : nullptr;
    return other;
  }

  const KernelInfo& info() const { return *info_; }
  bool is_copy() const { return kernel_ == nullptr; }
  int64_t extent(int loop) const { return arguments_[loop]; }

  int64_t Elements() const {
    int64_t elements = 1;
    for (int loop = 0; loop < info_->rank; ++loop) elements *= arguments_[loop];
    return elements;
  }
  int64_t Work() const { return Elements() * info_->cost; }

  // For the layout of the arguments, see `KernelFunction`.
  int64_t PointerSlot(int64_t array) const { return info_->rank + (array * (info_->rank + 1)); }
  int64_t EndOfScalars() const { return PointerSlot(info_->array_count) + info_->scalar_count; }
  int64_t outermost_extent() const { return arguments_[EndOfScalars()]; }
  bool GathersFromOutput() const {
    return info_->gathers_from_output != 0 && (arguments_[EndOfScalars() - 1] & 1) != 0;
  }

  Strided Array(int64_t array) const {
    const int64_t* slots = arguments_ + PointerSlot(array);
    return {std::bit_cast<char*>(slots[0]), arguments_, slots + 1, static_cast<int>(info_->rank),
            info_->arrays()[array].item_size};
  }

  absl::Span<const int64_t> arguments() const {
    return {arguments_, static_cast<size_t>(EndOfScalars() + 1)};
  }
  Arguments CopyArguments() const { return {arguments().begin(), arguments().end()}; }
  // Returns the arguments that run only the iterations [begin, end) of one loop.
  Arguments Slice(int loop, int64_t begin, int64_t end) const;

  // These return the arithmetic errors. `RunHere` stays on the calling thread.
  uint32_t RunHere() const;
  uint32_t Run(int threads) const;
  // Computes the elements of a map, but stores none.
  uint32_t DryRun(int threads) const;
  // Follows up a call of the kernel that has had these errors. It finds the steps that have raised
  // them, and computes whatever the kernel has left undone.
  uint32_t Diagnose(uint32_t errors, const KernelReport& report) const;

 private:
  uint32_t Call() const;
  uint32_t Call(KernelFunction kernel, KernelReport& report) const;
  uint32_t CallAndTrack() const;
  uint32_t CallChecked() const;
  uint32_t FinishChecked(const KernelReport& stopped) const;
  void RepeatChecked() const;
  uint32_t DryRunHere() const;
  bool ReadsOutput() const;
  bool IsWorthStreaming() const;
  uint32_t RunInParts(int threads) const;
  bool Transposes() const;
  bool IsDecidedEarly() const;
  uint32_t RunReduction(int threads) const;
  // These two are defined in split_sums.cc.
  uint32_t RunExactSum(int threads) const;
  uint32_t SumRange(int64_t begin, int64_t end, int64_t& total) const;
  int64_t GranuleOf(int loop) const { return loop == info_->rank - 1 ? kInnerGranule : 1; }
  int64_t Granules(int loop) const {
    return (extent(loop) + GranuleOf(loop) - 1) / GranuleOf(loop);
  }
  int LoopToCut(int64_t threads) const;
  Arguments Cut(int loop, int part, int parts) const;

  KernelFunction kernel_;
  const KernelInfo* info_;
  const int64_t* arguments_;
  StepErrors* step_errors_ = nullptr;
  int64_t first_term_ = 0;  // See `KernelReport`.
  int64_t term_count_ = 0;
  bool streams_ = false;
  bool is_dry_run_ = false;
};

// Owns the description and the arguments of a `Nest` that copies between arrays of the same
// extents.
class CopyNest {
 public:
  CopyNest(const Strided& target, const Strided& source, int64_t outermost_extent);
  Nest nest() const { return {nullptr, info_, arguments_.data()}; }

 private:
  KernelInfo info_;
  // This must directly follow `info_`, where `KernelInfo::arrays` looks for it.
  [[maybe_unused]] std::array<KernelInfo::ArrayInfo, 2> arrays_;
  Arguments arguments_;
};

}  // namespace stillframe::runtime
