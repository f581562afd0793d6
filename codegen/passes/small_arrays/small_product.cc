#include "codegen/passes/small_arrays/small_product.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "codegen/ir/arrays.h"
#include "runtime/kernels/tiny_product.h"

namespace stillframe::ir {
namespace {

constexpr int64_t kUnknown = -1;
using Strides = std::array<int64_t, 2>;

// The axis's stride in elements, or `kUnknown`. A negative stride counts as unknown.
int64_t ConstantStride(const Value* array, int axis) {
  const auto& [order, packing] = array->type.layout;
  if (array->type.shape[axis]->Is(1)) return 0;
  if (std::ranges::count(order, axis) == 0) return kUnknown;
  if (packing != Packing::kStrided && order.back() == axis) return 1;
  if (packing == Packing::kContiguous) {
    int64_t stride = 1;
    for (const int inner : std::views::reverse(order)) {
      if (inner == axis) break;
      const Value* extent = array->type.shape[inner];
      if (!extent->is_constant() || __builtin_mul_overflow(stride, extent->bits, &stride))
        return kUnknown;
    }
    return stride;
  }
  if (array->node == nullptr || array->node->op != Op::kView) return kUnknown;
  const auto [source_axis, step, extent] = ViewMap::Of(*array->node).axes[axis];
  if (source_axis == ViewMap::kNewAxis || !step->is_constant() || step->bits <= 0) return kUnknown;
  int64_t stride = ConstantStride(array->node->operands[0], source_axis);
  return stride <= 0 || __builtin_mul_overflow(stride, step->bits, &stride) ? kUnknown : stride;
}

// `np.dot` copies a matrix that is not contiguous into C order before it calls BLAS.
Strides AsDotPassesThem(Strides strides, int64_t rows, int64_t columns) {
  if (rows == 1 || columns == 1 || std::ranges::count(strides, kUnknown) != 0) return strides;
  return strides == Strides{1, rows} ? strides : Strides{columns, 1};
}

}  // namespace

std::vector<runtime::TermOrder> OrderOfSmallProduct(const Node& product, const Aliases& aliases) {
  const Value* left = product.operands[0];
  const Value* right = product.operands[1];
  const int rank = left->type.rank();
  const Value* common = left->type.shape.back()->is_constant()
                            ? left->type.shape.back()
                            : right->type.shape[std::max(rank - 2, 0)];
  if (!common->is_constant()) return {};
  const DType dtype = left->dtype();
  const int64_t rows = rank == 1 ? 1 : left->type.shape[rank - 2]->bits;
  const int64_t columns = rank == 1 ? 1 : right->type.shape[rank - 1]->bits;
  const int64_t depth = common->bits;
  if (product.Get<MatmulAttributes>().dot == runtime::DotKind::kNone) {
    if (!runtime::IsTiny(dtype, rows, depth, columns)) return {};
    return {runtime::TermOrder::Sequential(static_cast<int>(depth), /*is_fused=*/false)};
  }
  std::array<Strides, 2> strides = {
      Strides{rank == 1 ? 0 : ConstantStride(left, rank - 2), ConstantStride(left, rank - 1)},
      Strides{ConstantStride(right, std::max(rank - 2, 0)),
              rank == 1 ? 0 : ConstantStride(right, rank - 1)}};
  if (product.Get<MatmulAttributes>().dot == runtime::DotKind::kOfCopies)
    strides = {AsDotPassesThem(strides[0], rows, depth),
               AsDotPassesThem(strides[1], depth, columns)};
  return runtime::FindProductOrder({dtype, rows, depth, columns, strides[0], strides[1],
                                    aliases.MayShare(RootOf(left), RootOf(right))});
}

}  // namespace stillframe::ir
