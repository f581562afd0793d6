#include "runtime/kernels/launch.h"

#include <algorithm>
#include <cstring>

#include "runtime/kernels/strided.h"

namespace stillframe::runtime {
namespace {

// A smaller kernel's arrays are in the cache anyway, and its dependences would take too long.
constexpr int64_t kWorkToBeginBatch = 150'000;
constexpr int64_t kStridedWorkToBeginBatch = 50'000;
// A poll ends a batch, so work that is put off counts for less until it is done.
constexpr int64_t kDiscountOfBatch = 16;

// An operand that overlaps the output is saved beforehand if it is this much smaller.
constexpr int64_t kOutputOverSaved = 8;

bool BeginsBatch(const Nest& nest, int64_t work) {
  return work >= (nest.info().is_strided != 0 ? kStridedWorkToBeginBatch : kWorkToBeginBatch);
}

class Launcher {
 public:
  Launcher(CallContext& context, int64_t site) : context_(context), site_(site) {}

  int64_t billed() const { return billed_; }

  // These return false on a failure.
  bool Submit(const Nest& nest) {
    const bool may_stop = (nest.info().possible_errors & context_.stopping_errors) != 0;
    const int64_t work = nest.Work();
    if (context_.has_batch() || BeginsBatch(nest, work) || nest.info().regroups != 0) {
      if (Batch::Suits(nest) && (!may_stop || nest.info().regroups != 0) && PutOff(nest, work))
        return !may_stop || Flush();
      Flush();
    }
    billed_ += work;
    context_.NoteWork(work);
    const KernelInfo& info = nest.info();
    if (info.regroups != 0) Clear(nest);
    const uint32_t errors =
        (work < kWorkPerThread ? nest.RunHere() : nest.Run(context_.threads())) &
        info.possible_errors;
    if (info.calls_foreign_loop != 0 && context_.TakeForeignError()) return false;
    return errors == 0 || context_.NoteFpErrors(site_, errors);
  }

  bool Overwrite(const Nest& nest) {
    const KernelInfo& info = nest.info();
    absl::InlinedVector<int, 4> overlapping;
    bool needs_scratch = nest.GathersFromOutput() || info.calls_foreign_loop != 0 ||
                         (info.possible_errors & context_.stopping_errors) != 0;
    for (int array = 1; info.may_overlap != 0 && array < info.array_count; ++array) {
      if (info.arrays()[array].may_overlap_output == 0 ||
          !Interferes(nest.Array(0), nest.Array(array)))
        continue;
      // Such a result is an accident of NumPy's loop, so it is NumPy that has to make it.
      if (info.is_vector_copy != 0 && NumpyCopyReadsItsOwnWrites(nest.Array(0), nest.Array(array)))
        return false;
      overlapping.push_back(array);
      needs_scratch |= Packed(nest.Array(array)).elements * kOutputOverSaved > nest.Elements();
    }
    if (needs_scratch) return WriteThroughScratch(nest);
    return overlapping.empty() ? Submit(nest) : SaveOperands(nest, overlapping);
  }

  static void Clear(const Nest& nest) {
    std::memset(nest.Array(0).data, 0, nest.extent(1) * nest.Array(0).item_size);
  }

 private:
  // The layout of a contiguous copy, in which what was broadcast stays so.
  struct Packed {
    explicit Packed(const Strided& array) : extents(array.rank, 1), strides(array.rank, 0) {
      for (int loop = array.rank - 1; loop >= 0; --loop) {
        if (array.strides[loop] == 0 && array.extents[loop] != 1) continue;
        extents[loop] = array.extents[loop];
        strides[loop] = elements * array.item_size;
        elements *= extents[loop];
      }
    }

    absl::InlinedVector<int64_t, 4> extents;
    absl::InlinedVector<int64_t, 4> strides;
    int64_t elements = 1;
  };

  bool Flush() {
    if (!context_.has_batch()) return true;
    billed_ += context_.batch().work() - (context_.batch().work() / kDiscountOfBatch);
    return context_.Flush();
  }

  bool PutOff(const Nest& nest, int64_t work) {
    if (!context_.has_batch() || !context_.batch().TryToAdd(nest, site_, context_.threads())) {
      if (!BeginsBatch(nest, work) && Batch::BlocksOf(nest) == 0) return false;
      Flush();
      context_.batch().TryToAdd(nest, site_, context_.threads());
    }
    billed_ += work / kDiscountOfBatch;
    return true;
  }

  // Points one of the arrays at new memory. Returns null if there is none.
  Buffer* Redirect(const Nest& nest, int array, const Packed& packed, Arguments& arguments) {
    Buffer* scratch = context_.AllocateBytes(packed.elements * nest.Array(array).item_size, false);
    if (scratch == nullptr) return nullptr;
    arguments[nest.PointerSlot(array)] = std::bit_cast<int64_t>(scratch->data);
    std::ranges::copy(packed.strides, &arguments[nest.PointerSlot(array) + 1]);
    return scratch;
  }

  bool WriteThroughScratch(const Nest& nest) {
    Arguments arguments = nest.CopyArguments();
    Buffer* scratch = Redirect(nest, 0, Packed(nest.Array(0)), arguments);
    if (scratch == nullptr) return false;
    const Nest redirected = nest.With(arguments.data());
    const bool accepted = Submit(redirected);
    if (accepted && !context_.has_batch() && nest.Work() < kWorkPerThread) {
      Copy(nest.Array(0), redirected.Array(0));
    } else if (accepted) {
      Submit(Copying(nest.Array(0), redirected.Array(0), nest.outermost_axis()).nest());
    }
    BufferSet::Release(scratch);
    return accepted;
  }

  bool SaveOperands(const Nest& nest, absl::Span<const int> operands) {
    if (operands.empty()) return Submit(nest);
    Flush();
    const Packed packed(nest.Array(operands[0]));
    Arguments arguments = nest.CopyArguments();
    Buffer* saved = Redirect(nest, operands[0], packed, arguments);
    if (saved == nullptr) return false;
    const Nest redirected = nest.With(arguments.data());
    Strided target = redirected.Array(operands[0]);
    target.extents = packed.extents.data();
    Copy(target, nest.Array(operands[0]));
    const bool accepted = SaveOperands(redirected, operands.subspan(1));
    BufferSet::Release(saved);
    return accepted;
  }

  CallContext& context_;
  int64_t site_;
  int64_t billed_ = kWorkOfLaunch;
};

}  // namespace

Launched Launch(CallContext* context, KernelFunction kernel, const KernelInfo* info,
                const int64_t* arguments, int64_t site) {
  const Nest nest(kernel, *info, arguments);
  Launcher launcher(*context, site);
  bool accepted = true;
  if (nest.Elements() != 0) {
    accepted = info->overwrites != 0 ? launcher.Overwrite(nest) : launcher.Submit(nest);
  } else if (info->reduced_loops != 0) {  // The result of reducing nothing.
    context->Flush();
    if (info->regroups != 0) Launcher::Clear(nest);
    kernel(arguments, 0);
  }
  return {accepted ? launcher.billed() : -1, context->has_batch() ? 1 : 0};
}

int64_t Settle(CallContext* context, const char* address, int64_t size, int64_t is_write) {
  const auto begin = std::bit_cast<intptr_t>(address);
  if (context->has_batch() && context->batch().Conflicts({begin, begin + size}, is_write != 0))
    context->Flush();
  return context->has_batch() ? 1 : 0;
}

}  // namespace stillframe::runtime
