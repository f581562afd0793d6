#include "runtime/kernels/launch.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "runtime/kernels/combine.h"
#include "runtime/kernels/strided.h"
#include "runtime/math/fp_errors.h"
#include "runtime/threads/thread_pool.h"

namespace stillframe::runtime {
namespace {

// A thread's share must outweigh handing it over, which takes about a microsecond.
constexpr int64_t kWorkPerThread = 200'000;
// Long kernels are cut finer than one part a thread, so that a busy core delays them less.
constexpr int64_t kWorkPerPart = 20'000'000;
// Cuts along the inner loop fall between cache lines and vectors.
constexpr int64_t kInnerGranule = 64;
constexpr int kMaxPartialResults = 64;

using Arguments = absl::InlinedVector<int64_t, 64>;

class Nest {
 public:
  Nest(KernelFunction kernel, const KernelInfo& info, const int64_t* arguments)
      : kernel_(kernel), info_(info), arguments_(arguments) {}

  int64_t Elements() const {
    int64_t elements = 1;
    for (int loop = 0; loop < info_.rank; ++loop) elements *= arguments_[loop];
    return elements;
  }

  int64_t PointerSlot(int64_t array) const { return info_.rank + (array * (info_.rank + 1)); }

  Arguments CopyArguments() const {
    return {arguments_, arguments_ + PointerSlot(info_.array_count) + info_.scalar_count};
  }

  Strided Array(int64_t array) const {
    const int64_t* slots = arguments_ + PointerSlot(array);
    return {std::bit_cast<char*>(slots[0]), arguments_, slots + 1, static_cast<int>(info_.rank),
            info_.arrays()[array].item_size};
  }

  bool OutputOverlapsInput() const {
    const int64_t* end = arguments_ + PointerSlot(info_.array_count) + info_.scalar_count;
    if (info_.gathers_from_output != 0 && (end[-1] & 1) != 0) return true;
    const Strided output = Array(0);
    for (int array = 1; array < info_.array_count; ++array) {
      if (info_.arrays()[array].may_overlap_output != 0 && Interferes(output, Array(array))) {
        return true;
      }
    }
    return false;
  }

  uint32_t Run(int64_t work) const {
    if (work < 2 * kWorkPerThread || info_.calls_foreign_loop != 0) return RunHere(arguments_);
    if (info_.combiner != Combiner::kNone) return IsDecidedEarly(work) ? 0 : RunReduction(work);
    const int64_t threads = std::min<int64_t>(ThreadCount(), work / kWorkPerThread);
    const int loop = LoopToCut(threads);
    if (threads == 1 || loop < 0) return RunHere(arguments_);
    const int64_t rounds = std::clamp<int64_t>(work / kWorkPerPart / threads, 1, 4);
    const int parts = static_cast<int>(std::min(threads * rounds, Granules(loop)));
    std::atomic<uint32_t> errors = 0;
    ParallelFor(parts, [&](int part) {
      if (const uint32_t found = RunHere(Cut(loop, part, parts).data())) errors |= found;
    });
    return errors;
  }

 private:
  uint32_t RunHere(const int64_t* arguments) const {
    if (info_.possible_errors == 0) return kernel_(arguments);
    TakeFpErrors();
    const uint32_t software_errors = kernel_(arguments);
    return software_errors | TakeFpErrors();
  }

  // Like NumPy, `any` and `all` stop at the first element that settles them. They look at
  // stretches that grow fourfold, which costs at most a tenth more if there is none.
  bool IsDecidedEarly(int64_t work) const {
    if (info_.output_dtype != static_cast<int>(DType::kBool) || info_.possible_errors != 0)
      return false;
    for (int64_t parts = std::min({work / 10'000, Granules(0), int64_t{INT32_MAX}}); parts >= 16;
         parts /= 4) {
      kernel_(Cut(0, 0, static_cast<int>(parts)).data());
      if ((*Array(0).data != 0) == (info_.combiner == Combiner::kMaximum)) return true;
    }
    return false;
  }

  // The number of parts follows from the shape alone, so that the threads do not change the bits.
  uint32_t RunReduction(int64_t work) const {
    const int parts = static_cast<int>(
        std::min({work / kWorkPerThread, Granules(0), int64_t{kMaxPartialResults}}));
    std::array<int64_t, kMaxPartialResults> partials;
    std::atomic<uint32_t> errors = 0;
    ParallelFor(parts, [&](int part) {
      Arguments arguments = Cut(0, part, parts);
      arguments[PointerSlot(0)] = std::bit_cast<int64_t>(&partials[part]);
      if (const uint32_t found = RunHere(arguments.data())) errors |= found;
    });
    TakeFpErrors();
    Combine(info_.combiner, static_cast<DType>(info_.output_dtype), partials.data(), parts);
    const Strided output = Array(0);
    std::memcpy(output.data, partials.data(), output.item_size);
    return errors | TakeFpErrors();
  }

  int64_t GranuleOf(int loop) const { return loop == info_.rank - 1 ? kInnerGranule : 1; }
  int64_t Granules(int loop) const {
    return (arguments_[loop] + GranuleOf(loop) - 1) / GranuleOf(loop);
  }

  // The outermost loop that divides evenly enough, or else the longest. No reduced loop is cut.
  int LoopToCut(int64_t threads) const {
    int longest = -1;
    for (int loop = 0; loop < info_.rank; ++loop) {
      if ((info_.reduced_loops >> loop & 1) != 0) continue;
      if (Granules(loop) >= 8 * threads || Granules(loop) % threads == 0) return loop;
      if (longest < 0 || Granules(loop) > Granules(longest)) longest = loop;
    }
    return longest;
  }

  Arguments Cut(int loop, int part, int parts) const {
    const auto boundary = [&](int64_t index) {
      return std::min(Granules(loop) * index / parts * GranuleOf(loop), arguments_[loop]);
    };
    Arguments arguments = CopyArguments();
    const int64_t begin = boundary(part);
    arguments[loop] = boundary(part + 1) - begin;
    for (int array = 0; array < info_.array_count; ++array) {
      arguments[PointerSlot(array)] += begin * arguments[PointerSlot(array) + 1 + loop];
    }
    return arguments;
  }

  KernelFunction kernel_;
  const KernelInfo& info_;
  const int64_t* arguments_;
};

bool Accept(CallContext* context, const KernelInfo& info, int64_t site, uint32_t errors) {
  if (info.calls_foreign_loop != 0 && context->TakeForeignError()) return false;
  errors &= info.possible_errors;
  return errors == 0 || context->NoteFpErrors(site, errors);
}

bool RunThroughScratch(CallContext* context, KernelFunction kernel, const KernelInfo& info,
                       const Nest& nest, int64_t work, int64_t site) {
  const Strided output = nest.Array(0);
  Buffer* scratch = context->buffers.AllocateBytes(nest.Elements() * output.item_size, false);
  if (scratch == nullptr) return false;
  Arguments arguments = nest.CopyArguments();
  int64_t* slots = &arguments[nest.PointerSlot(0)];
  slots[0] = std::bit_cast<int64_t>(scratch->data);
  int64_t stride = output.item_size;
  for (int loop = output.rank - 1; loop >= 0; --loop) {
    slots[1 + loop] = stride;
    stride *= output.extents[loop];
  }
  const Nest redirected(kernel, info, arguments.data());
  const bool accepted = Accept(context, info, site, redirected.Run(work));
  if (accepted) Copy(output, redirected.Array(0));
  BufferSet::Release(scratch);
  return accepted;
}

}  // namespace

int64_t Launch(CallContext* context, KernelFunction kernel, const KernelInfo* info,
               const int64_t* arguments, int64_t site) {
  const Nest nest(kernel, *info, arguments);
  const int64_t work = nest.Elements() * info->cost;
  if (work == 0) {
    if (info->reduced_loops != 0) kernel(arguments);  // The result of reducing nothing.
    return 0;
  }
  if (work >= kLongWork) context->BeginLongWork();
  if (info->overwrites != 0) {
    const bool overlaps = info->may_overlap != 0 && nest.OutputOverlapsInput();
    // Such a result is an accident of NumPy's loop, so it is NumPy that has to make it.
    if (overlaps && info->is_vector_copy != 0 &&
        NumpyCopyReadsItsOwnWrites(nest.Array(0), nest.Array(1))) {
      return -1;
    }
    if (overlaps || info->calls_foreign_loop != 0 ||
        (info->possible_errors & context->stopping_errors) != 0) {
      return RunThroughScratch(context, kernel, *info, nest, work, site) ? work : -1;
    }
  }
  return Accept(context, *info, site, nest.Run(work)) ? work : -1;
}

}  // namespace stillframe::runtime
