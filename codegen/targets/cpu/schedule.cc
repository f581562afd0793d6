#include "codegen/targets/cpu/schedule.h"

#include <algorithm>
#include <bit>

#include "runtime/tuning.h"

namespace stillframe::codegen::cpu {
namespace {

using ir::InnerStride;
using ir::Kernel;

}  // namespace

int ChooseLanes(const Kernel& kernel, VectorUnit unit) {
  if (kernel.IsOrdered() && kernel.InnerReducedLoops() > 0) return 1;
  int widest = 1;
  for (const Kernel::Step& step : kernel.steps)
    widest = std::max(widest, step.dtype == DType::kFloat16 ? 4 : SizeOf(PartOf(step.dtype)));
  int lanes = unit.bits / 8 / widest;
  if (kernel.row_length != 0)
    lanes = std::min(lanes, static_cast<int>(std::bit_floor<unsigned>(kernel.row_length)));
  const bool strided =
      std::ranges::count(kernel.arrays, InnerStride::kAny, &Kernel::Array::inner) > 0;
  return strided ? std::min(lanes, tuning::kMostStridedLanes) : lanes;
}

std::optional<Blocking> ChooseBlocking(const Kernel& kernel, VectorUnit unit) {
  const auto is_cheap = [](const Kernel::Array& array) { return array.inner != InnerStride::kAny; };
  if (kernel.rank < 2 || kernel.InnerReducedLoops() != 0 ||
      !ir::Contains(kernel.reduced_loops, kernel.rank - 2) ||
      kernel.Cost() > tuning::kMostCostInBlocks || !std::ranges::all_of(kernel.arrays, is_cheap))
    return std::nullopt;
  int first = kernel.rank - 2;
  while (first > 0 && ir::Contains(kernel.reduced_loops, first - 1)) --first;
  const auto is_shared = [&](const Kernel::Array& array) {
    return array.inner == InnerStride::kUnit && ir::Contains(array.still_loops, first - 1);
  };
  if (first == 0 || std::ranges::none_of(kernel.arrays, is_shared))
    return Blocking{first, 1, 4, tuning::kFirstLevelBytes};
  return Blocking{first, 4, unit.bits == 512 && !IsComplex(kernel.arrays[0].dtype) ? 4 : 2,
                  tuning::kSecondLevelBytes};
}

}  // namespace stillframe::codegen::cpu
