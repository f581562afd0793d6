#include "runtime/kernels/matrix_product.h"

namespace stillframe::runtime {
namespace {

struct Loop {
  MatmulLoop function = nullptr;
  void* data = nullptr;
};
std::array<Loop, kDTypeCount> loops;

}  // namespace

void SetMatmulLoop(DType dtype, MatmulLoop loop, void* data) {
  loops[static_cast<int>(dtype)] = {loop, data};
}

bool HasMatmulLoop(DType dtype) { return loops[static_cast<int>(dtype)].function != nullptr; }

void CallMatmulLoop(const MatrixProduct& product, int64_t count,
                    const std::array<int64_t, 3>& steps) {
  const auto& [dtype, rows, depth, columns, left, right, result] = product;
  std::array pointers = {left.data, right.data, result.data};
  const std::array<intptr_t, 4> extents = {count, rows, depth, columns};
  // NumPy gives single elements no stride, which keeps them from BLAS and its complex infinities.
  const bool is_single = rows == 1 && depth == 1 && columns == 1;
  const std::array<intptr_t, 9> strides = {steps[0],
                                           steps[1],
                                           steps[2],
                                           left.row_stride,
                                           is_single ? 0 : left.column_stride,
                                           is_single ? 0 : right.row_stride,
                                           right.column_stride,
                                           result.row_stride,
                                           result.column_stride};
  const Loop& loop = loops[static_cast<int>(dtype)];
  loop.function(pointers.data(), extents.data(), strides.data(), loop.data);
}

}  // namespace stillframe::runtime
