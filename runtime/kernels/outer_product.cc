#include "runtime/kernels/outer_product.h"

#include <cmath>
#include <limits>

namespace stillframe::runtime {
namespace {

// Whether each element is 0, or has a square that neither overflows nor underflows.
template <typename T>
bool AreModerate(const char* data, int64_t count, int64_t stride) {
  const T least = std::sqrt(std::numeric_limits<T>::min());
  bool are_moderate = true;
  for (int64_t i = 0; i < count; ++i) {
    const T size = std::abs(*reinterpret_cast<const T*>(data + (i * stride)));
    are_moderate &= size == 0 || (std::isgreater(size, least) && std::isless(size, 1 / least));
  }
  return are_moderate;
}

template <typename T>
bool TryAs(const MatrixProduct& product) {
  const auto& [dtype, rows, depth, columns, left, right, result] = product;
  if (right.column_stride != sizeof(T) || result.column_stride != sizeof(T) ||
      !AreModerate<T>(left.data, rows, left.row_stride) ||
      !AreModerate<T>(right.data, columns, right.column_stride))
    return false;
  const T* __restrict factors = reinterpret_cast<const T*>(right.data);
  for (int64_t row = 0; row < rows; ++row) {
    const T factor = *reinterpret_cast<const T*>(left.At(row, 0));
    T* __restrict out = reinterpret_cast<T*>(result.At(row, 0));
    // A sum starts from +0, so none of its results is -0.
    for (int64_t column = 0; column < columns; ++column)
      out[column] = (factor * factors[column]) + T{0};
  }
  return true;
}

}  // namespace

bool TryOuterProduct(const MatrixProduct& product) {
  if (product.depth != 1 || product.rows == 1 || product.columns == 1) return false;
  return product.dtype == DType::kFloat64
             ? TryAs<double>(product)
             : product.dtype == DType::kFloat32 && TryAs<float>(product);
}

}  // namespace stillframe::runtime
