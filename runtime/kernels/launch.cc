#include "runtime/kernels/launch.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "runtime/kernels/strided.h"
#include "runtime/math/fp_errors.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

constexpr int64_t kStridedWorkToBeginBatch = tuning::kWorkOfSmallKernel;

int64_t BytesWritten(const Nest& nest) { return nest.Elements() * nest.Array(0).item_size; }

// Whether the first loop can be cut into pieces of `length` iterations, such that no piece writes
// what a later one reads.
bool CanRunInPieces(const Nest& nest, absl::Span<const int> operands, int64_t length,
                    bool backwards) {
  for (int64_t cut = length; cut < nest.extent(0); cut += length) {
    const Arguments before = nest.Slice(0, 0, cut);
    const Arguments after = nest.Slice(0, cut, nest.extent(0));
    const Span written = BytesOf(nest.With((backwards ? after : before).data()).Array(0));
    const Nest later = nest.With((backwards ? before : after).data());
    for (const int operand : operands) {
      if (written.Overlaps(BytesOf(later.Array(operand)))) return false;
    }
  }
  return true;
}

// Whether the kernel only shifts contiguous elements, as `a[:-1] = a[1:]` does.
bool IsShift(const Nest& nest) {
  const Strided output = nest.Array(0);
  return nest.info().is_vector_copy != 0 && std::abs(output.strides[0]) == output.item_size &&
         nest.Array(1).strides[0] == output.strides[0];
}

bool BeginsBatch(const Nest& nest, int64_t work) {
  return work >=
         (nest.info().is_strided != 0 ? kStridedWorkToBeginBatch : tuning::kWorkToBeginBatch);
}

// Whether the kernel would overwrite elements of that operand which it still needs.
bool Clobbers(const Nest& nest, int array) {
  const int64_t overlap = nest.info().arrays()[array].may_overlap_output;
  if (overlap == 0 || !BytesOf(nest.Array(0)).Overlaps(BytesOf(nest.Array(array)))) return false;
  return Interferes(nest.Array(0), nest.Array(array)) ||
         (overlap == KernelInfo::kEvenInPlace && nest.Array(array).data == nest.Array(0).data);
}

// Whether a small kernel can simply be called.
bool NeedsNoLauncher(const CallContext& context, const Nest& nest) {
  const KernelInfo& info = nest.info();
  if (context.has_batch() ||
      (info.regroups | info.calls_foreign_loop | info.gathers_from_output) != 0 ||
      (info.possible_errors & context.stopping_errors) != 0)
    return false;
  for (int array = 1; info.may_overlap != 0 && array < info.array_count; ++array) {
    if (Clobbers(nest, array)) return false;
  }
  return true;
}

class Launcher {
 public:
  Launcher(CallContext& context, int64_t site) : context_(context), site_(site) {}

  int64_t fuel_consumed() const { return fuel_consumed_; }

  // Runs a kernel or defers it. Like the two functions after it, this returns false on a failure.
  bool Submit(const Nest& nest) {
    const bool may_stop = MayStop(nest);
    const int64_t work = nest.Work();
    if (context_.has_batch() || BeginsBatch(nest, work) || nest.info().regroups != 0) {
      if (Batch::CanRunByRows(nest) && (!may_stop || nest.info().regroups != 0) &&
          TryToDefer(nest, work))
        return !may_stop || Flush();
      Flush();
    }
    if (nest.info().regroups != 0) Clear(nest);
    StepErrors step_errors;
    context_.Track(site_, step_errors);
    return Accept(nest, RunNow(nest.Tracking(step_errors)), step_errors);
  }

  // Runs a kernel that writes to an existing array, which its inputs may overlap.
  bool Overwrite(const Nest& nest) {
    const KernelInfo& info = nest.info();
    absl::InlinedVector<int, 4> overlapping;
    bool overlaps_much = false;
    for (int array = 1; info.may_overlap != 0 && array < info.array_count; ++array) {
      if (!Clobbers(nest, array)) continue;
      // The result then depends on the order of NumPy's copy loop, so NumPy has to compute it.
      if (info.is_vector_copy != 0 && NumpyCopyReadsItsOwnWrites(nest.Array(0), nest.Array(array)))
        return false;
      overlapping.push_back(array);
      overlaps_much |=
          Packed(nest.Array(array)).elements * tuning::kOutputOverSaved > nest.Elements();
    }
    if (nest.GathersFromOutput() || info.calls_foreign_loop != 0) return WriteThroughScratch(nest);
    if (overlaps_much) return WriteOverOperands(nest, overlapping);
    if (MayStop(nest)) {
      if (info.writes != Writes::kMasked && BytesWritten(nest) <= tuning::kMostScratchBytes)
        return WriteThroughScratch(nest);
      if (WouldStop(nest)) return false;
    }
    return overlapping.empty() ? Submit(nest) : SaveOperands(nest, overlapping);
  }

  // Handles the errors of a kernel that has been called directly.
  bool Report(const Nest& nest, uint32_t errors, const KernelReport& report) {
    StepErrors step_errors;
    context_.Track(site_, step_errors);
    ConsumeFuel(nest.Work());
    return Accept(nest,
                  nest.Tracking(step_errors).Diagnose(errors, report) & nest.info().possible_errors,
                  step_errors);
  }

  static void Clear(const Nest& nest) {
    std::memset(nest.Array(0).data, 0, nest.extent(1) * nest.Array(0).item_size);
  }

 private:
  // The layout of a contiguous copy of an array. Broadcast axes stay broadcast.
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

  bool MayStop(const Nest& nest) const {
    return (nest.info().possible_errors & context_.stopping_errors) != 0;
  }

  // Looks for stopping errors by a dry run. Computing the elements twice takes no memory, and about
  // as long as copying them from scratch memory would.
  bool WouldStop(const Nest& nest) {
    Flush();
    ConsumeFuel(nest.Work());
    return (nest.DryRun(context_.threads()) & nest.info().possible_errors &
            context_.stopping_errors) != 0;
  }

  void ConsumeFuel(int64_t work) {
    fuel_consumed_ += work;
    context_.NoteWork(work);
  }

  uint32_t RunNow(const Nest& nest) {
    const int64_t work = nest.Work();
    ConsumeFuel(work);
    return (work < tuning::kWorkPerThread ? nest.RunHere() : nest.Run(context_.threads())) &
           nest.info().possible_errors;
  }

  bool HasFailed(const Nest& nest, uint32_t errors) {
    return (nest.info().calls_foreign_loop != 0 && context_.TakeForeignError()) ||
           (errors & context_.stopping_errors) != 0;
  }

  bool Accept(const Nest& nest, uint32_t errors, const StepErrors& step_errors) {
    if (HasFailed(nest, errors)) return false;
    if (errors == 0 && !step_errors.starts_checked()) return true;
    const size_t known = context_.warnings.size();
    context_.NoteFpErrors(site_, errors, step_errors);
    fuel_consumed_ += context_.StampWarnings(known);
    return true;
  }

  bool Flush() {
    if (!context_.has_batch()) return true;
    fuel_consumed_ +=
        context_.batch().work() - (context_.batch().work() / tuning::kDiscountOfBatch);
    return context_.Flush();
  }

  bool TryToDefer(const Nest& nest, int64_t work) {
    if (!context_.has_batch() || !context_.batch().TryToAdd(nest, site_, context_.threads())) {
      if (!BeginsBatch(nest, work) && Batch::BlocksOf(nest) == 0) return false;
      Flush();
      context_.batch().TryToAdd(nest, site_, context_.threads());
    }
    fuel_consumed_ += work / tuning::kDiscountOfBatch;
    return true;
  }

  // Points one of the arrays at a new buffer, and returns it. Returns null if memory has run out.
  Buffer* Redirect(const Nest& nest, int array, const Packed& packed, Arguments& arguments) {
    Buffer* scratch = context_.AllocateBytes(packed.elements * nest.Array(array).item_size, false);
    if (scratch == nullptr) return nullptr;
    arguments[nest.PointerSlot(array)] = std::bit_cast<int64_t>(scratch->data);
    std::ranges::copy(packed.strides, &arguments[nest.PointerSlot(array) + 1]);
    // A kernel that reads an operand backwards has that stride built in.
    const Strided original = nest.Array(array);
    const int inner = original.rank - 1;
    if (array != 0 && original.strides[inner] == -original.item_size) {
      arguments[nest.PointerSlot(array)] += (original.extents[inner] - 1) * original.item_size;
      arguments[nest.PointerSlot(array) + 1 + inner] = -original.item_size;
    }
    return scratch;
  }

  // Handles an output that overlaps large operands. NumPy needs no temporary for a vector that is
  // shifted one way or for other columns of the same rows, and at most a mask for a masked store,
  // so those run in pieces here. Other stencils need a whole temporary in NumPy too, and gain more
  // from being tiled with their batch.
  bool WriteOverOperands(const Nest& nest, absl::Span<const int> operands) {
    const bool is_large = BytesWritten(nest) > tuning::kMostScratchBytes;
    if (IsShift(nest) && (is_large || !context_.has_batch())) {
      Flush();
      ConsumeFuel(nest.Work());
      std::memmove(std::bit_cast<char*>(BytesOf(nest.Array(0)).begin),
                   std::bit_cast<char*>(BytesOf(nest.Array(1)).begin), BytesWritten(nest));
      return true;
    }
    if (is_large) {
      const int64_t length = std::max<int64_t>(
          tuning::kMostScratchBytes / 2 / (BytesWritten(nest) / nest.extent(0)), 1);
      const bool forwards = CanRunInPieces(nest, operands, length, /*backwards=*/false);
      const bool backwards = CanRunInPieces(nest, operands, length, /*backwards=*/true);
      const bool takes_shifts = nest.info().rank == 1 || nest.info().writes == Writes::kMasked;
      if (takes_shifts ? forwards || backwards : forwards && backwards)
        return !(MayStop(nest) && WouldStop(nest)) && WriteInPieces(nest, length, !forwards);
    }
    return WriteThroughScratch(nest);
  }

  // Each piece of the first loop is computed into scratch memory and copied back. A masked kernel
  // works on a copy of the target, and a second copy then shows which elements it has changed.
  bool WriteInPieces(const Nest& nest, int64_t length, bool backwards) {
    Flush();
    context_.NoteWork(nest.Work());
    const bool is_masked = nest.info().writes == Writes::kMasked;
    const int64_t bytes = BytesWritten(nest) / nest.extent(0) * length;
    Buffer* scratch = context_.AllocateBytes(is_masked ? 2 * bytes : bytes, false);
    if (scratch == nullptr) return false;
    StepErrors step_errors;
    context_.Track(site_, step_errors);
    uint32_t errors = 0;
    bool has_failed = false;
    const int64_t pieces = (nest.extent(0) + length - 1) / length;
    for (int64_t number = 0; number < pieces; ++number) {
      const int64_t begin = (backwards ? pieces - 1 - number : number) * length;
      const Arguments in_place = nest.Slice(0, begin, std::min(begin + length, nest.extent(0)));
      const Strided target = nest.With(in_place.data()).Array(0);
      Arguments arguments = in_place;
      arguments[nest.PointerSlot(0)] = std::bit_cast<int64_t>(scratch->data);
      std::ranges::copy(Packed(target).strides, &arguments[nest.PointerSlot(0) + 1]);
      const Nest piece = nest.With(arguments.data()).Tracking(step_errors);
      const Strided computed = piece.Array(0);
      Strided original = computed;
      if (is_masked) {
        original.data += bytes;
        Copy(original, target);
        Copy(computed, original);
      }
      errors |= RunNow(piece);
      has_failed = HasFailed(nest, errors);
      if (has_failed) break;
      is_masked ? CopyChanged(target, computed, original) : Copy(target, computed);
    }
    BufferSet::Release(scratch);
    return !has_failed && Accept(nest, errors, step_errors);
  }

  bool WriteThroughScratch(const Nest& nest) {
    if (nest.info().writes == Writes::kMasked)
      return WriteInPieces(nest, nest.extent(0), /*backwards=*/false);
    Arguments arguments = nest.CopyArguments();
    Buffer* scratch = Redirect(nest, 0, Packed(nest.Array(0)), arguments);
    if (scratch == nullptr) return false;
    const Nest redirected = nest.With(arguments.data());
    const bool accepted = Submit(redirected);
    if (accepted && !context_.has_batch() && nest.Work() < tuning::kWorkPerThread) {
      Copy(nest.Array(0), redirected.Array(0));
    } else if (accepted) {
      Submit(CopyNest(nest.Array(0), redirected.Array(0), nest.outermost_extent()).nest());
    }
    BufferSet::Release(scratch);
    return accepted;
  }

  // Copies the operands that overlap the output, and runs the kernel on the copies.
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
  int64_t fuel_consumed_ = tuning::kWorkOfLaunch;
};

[[gnu::noinline]] Launched LaunchInFull(CallContext* context, KernelFunction kernel,
                                        const KernelInfo* info, const int64_t* arguments,
                                        int64_t site) {
  const Nest nest(kernel, *info, arguments);
  Launcher launcher(*context, site);
  bool accepted = true;
  if (nest.Elements() != 0) {
    accepted = info->writes != Writes::kNew ? launcher.Overwrite(nest) : launcher.Submit(nest);
  } else if (info->reduced_loops != 0) {  // An empty reduction still has to store its result.
    context->Flush();
    if (info->regroups != 0) Launcher::Clear(nest);
    kernel(arguments, 0, nullptr);
  }
  return {accepted ? launcher.fuel_consumed() : -1, context->has_batch() ? 1 : 0};
}

}  // namespace

// Most launches are of small kernels, which take less time than the launcher would.
Launched Launch(CallContext* context, KernelFunction kernel, const KernelInfo* info,
                const int64_t* arguments, int64_t site) {
  const Nest nest(kernel, *info, arguments);
  const int64_t work = nest.Work();
  const CheckedKernel* checked = context->CheckedKernelAt(site);
  if (work == 0 || work >= tuning::kWorkOfSmallKernel || !NeedsNoLauncher(*context, nest) ||
      (checked != nullptr && checked->is_preferred.load(std::memory_order_relaxed)))
    return LaunchInFull(context, kernel, info, arguments, site);
  KernelReport report;  // NOLINT(*-member-init): the position is written before it is read.
  report.stopping_errors = checked != nullptr ? context->warning_errors : 0;
  if (info->possible_errors != 0) TakeFpErrors();
  uint32_t errors = kernel(arguments, 0, &report);
  if (info->possible_errors != 0) errors |= TakeFpErrors();
  if (errors == 0) return {tuning::kWorkOfLaunch + work, 0};
  Launcher launcher(*context, site);
  return {
      launcher.Report({kernel, *info, arguments}, errors, report) ? launcher.fuel_consumed() : -1,
      0};
}

int64_t FlushBatchIfTouched(CallContext* context, const char* address, int64_t size,
                            int64_t is_write) {
  const auto begin = std::bit_cast<intptr_t>(address);
  if (context->has_batch() && context->batch().Conflicts({begin, begin + size}, is_write != 0))
    context->Flush();
  return context->has_batch() ? 1 : 0;
}

}  // namespace stillframe::runtime
