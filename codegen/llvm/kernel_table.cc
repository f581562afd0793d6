#include "codegen/llvm/kernel_table.h"

#include <algorithm>
#include <cstring>

#include "runtime/kernels/nest.h"

namespace stillframe::codegen {
namespace {

using ir::Op;
using runtime::Combiner;

// Whether the kernel must stay out of batches, unless it `regroups`. A batch has to know which
// memory each row touches, and cannot preserve the order of a reduction across rows.
bool RunsAlone(const ir::Kernel& kernel) {
  return kernel.Gathers() || kernel.calls_foreign_loop || kernel.gives_scalar ||
         kernel.Accumulates() || ir::Contains(kernel.reduced_loops, 0);
}

// Says how the runtime may combine partial results of a reduction over all loops. It is `kNone` for
// other kernels, and for a reduction that must not be split.
Combiner CombinerOf(const ir::Kernel& kernel) {
  if (kernel.InnerReducedLoops() != kernel.rank || kernel.IsOrdered()) return Combiner::kNone;
  if (kernel.arrays[0].dtype == DType::kFloat16 || IsComplex(kernel.arrays[0].dtype))
    return Combiner::kNone;
  if (kernel.sum_order == runtime::SumOrder::kInLanes) return Combiner::kNone;
  if (kernel.sum_order == runtime::SumOrder::kPairwise) return Combiner::kPairwiseSum;
  if (kernel.sum_order == runtime::SumOrder::kBuffered) return Combiner::kBufferedSum;
  const bool is_bool = kernel.arrays[0].dtype == DType::kBool;
  if (kernel.combine == Op::kAdd) return is_bool ? Combiner::kMaximum : Combiner::kAdd;
  if (kernel.combine == Op::kMultiply) return Combiner::kMultiply;
  return kernel.combine == Op::kMinimum ? Combiner::kMinimum : Combiner::kMaximum;
}

runtime::Writes WritesOf(const ir::Kernel& kernel) {
  if (kernel.mask >= 0) return runtime::Writes::kMasked;
  return kernel.overwrites ? runtime::Writes::kExisting : runtime::Writes::kNew;
}

std::vector<uint64_t> Describe(const ir::Kernel& kernel) {
  const runtime::KernelInfo info = {
      .rank = kernel.rank,
      .array_count = std::ssize(kernel.arrays),
      .scalar_count = std::ssize(kernel.scalars),
      .cost = kernel.Cost(),
      .reduced_loops = static_cast<int64_t>(kernel.reduced_loops),
      .possible_errors = kernel.PossibleErrors(),
      .writes = WritesOf(kernel),
      .may_overlap = kernel.gathers_from_output ||
                     std::ranges::any_of(kernel.arrays, &ir::Kernel::Array::may_overlap_output),
      .is_vector_copy = kernel.is_vector_copy,
      .is_strided =
          std::ranges::count(kernel.arrays, ir::InnerStride::kAny, &ir::Kernel::Array::inner) > 0,
      .runs_alone = RunsAlone(kernel),
      .gathers_from_output = kernel.gathers_from_output,
      .calls_foreign_loop = kernel.calls_foreign_loop,
      .regroups = kernel.regroups,
      .combiner = CombinerOf(kernel),
      .output_dtype = static_cast<int64_t>(kernel.arrays[0].dtype),
  };
  std::vector<uint64_t> words(sizeof(info) / sizeof(uint64_t));
  std::memcpy(words.data(), &info, sizeof(info));
  for (const ir::Kernel::Array& array : kernel.arrays) {
    const uint64_t item_size = array.inner == ir::InnerStride::kCounted ? 0 : SizeOf(array.dtype);
    const int64_t overlap =
        kernel.has_ambiguous_errors && !kernel.can_stop ? runtime::KernelInfo::kEvenInPlace : 1;
    words.insert(words.end(),
                 {item_size, array.may_overlap_output ? static_cast<uint64_t>(overlap) : 0});
  }
  return words;
}

}  // namespace

EmittedKernels KernelTable::All() const {
  EmittedKernels all;
  for (const auto& [name, of_name] : entries_) {
    for (const auto& [kernel, entry] : of_name) all.emplace_back(kernel, entry.function);
  }
  return all;
}

const KernelTable::Entry& KernelTable::Find(Emitter& emit, const ir::Kernel& kernel,
                                            const std::string& name) {
  const auto [entry, added] = entries_[name].try_emplace(kernel);
  if (added) {
    const std::vector<uint64_t> words = Describe(kernel);
    llvm::Constant* info = llvm::ConstantDataArray::get(emit.getContext(), words);
    entry->second = {emit_kernel_(emit.module(), emit.unit(), kernel),
                     new llvm::GlobalVariable(emit.module(), info->getType(), true,
                                              llvm::GlobalValue::PrivateLinkage, info)};
    entry->second.function->setName(name);
  }
  return entry->second;
}

}  // namespace stillframe::codegen
