#include "runtime/c_api/products.h"

#include <cblas.h>

#include <algorithm>
#include <climits>
#include <complex>
#include <cstring>
#include <optional>
#include <vector>

#include "runtime/kernels/dot.h"
#include "runtime/kernels/matrix_product.h"

namespace stillframe::runtime {
namespace {

template <typename T>
struct Matrix {
  char* data;
  intptr_t rows;
  intptr_t columns;
  intptr_t row_stride;
  intptr_t column_stride;

  T Get(intptr_t row, intptr_t column) const {
    T element;
    std::memcpy(&element, data + (row * row_stride) + (column * column_stride), sizeof(T));
    return element;
  }
  void Set(intptr_t row, intptr_t column, T element) const {
    std::memcpy(data + (row * row_stride) + (column * column_stride), &element, sizeof(T));
  }
  Matrix Transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  T* elements() const { return reinterpret_cast<T*>(data); }

  // The leading dimension to give BLAS, or nothing if BLAS cannot use this layout as row-major.
  std::optional<int> Leading() const {
    constexpr intptr_t kSize = sizeof(T);
    const intptr_t stride = rows == 1 ? columns * kSize : row_stride;
    const bool fits = (columns == 1 || column_stride == kSize) && stride % kSize == 0 &&
                      stride >= columns * kSize && stride / kSize <= INT_MAX;
    return fits ? std::optional<int>(stride / kSize) : std::nullopt;
  }
};

template <typename T>
struct BlasOperand {
  explicit BlasOperand(const Matrix<T>& matrix) : elements(matrix.elements()) {
    is_transposed = !matrix.Leading().has_value() && matrix.Transposed().Leading().has_value();
    const std::optional<int> own = (is_transposed ? matrix.Transposed() : matrix).Leading();
    leading = own.value_or(static_cast<int>(matrix.columns));
    if (own.has_value()) return;
    for (intptr_t row = 0; row < matrix.rows; ++row) {
      for (intptr_t column = 0; column < matrix.columns; ++column)
        copy.push_back(matrix.Get(row, column));
    }
    elements = copy.data();
  }

  CBLAS_TRANSPOSE mode() const { return is_transposed ? CblasTrans : CblasNoTrans; }

  const T* elements;
  bool is_transposed;
  int leading;
  std::vector<T> copy;
};

template <typename T, typename Sum>
void MultiplyPlainly(const Matrix<T>& left, const Matrix<T>& right, const Matrix<T>& result) {
  std::vector<Sum> sums(result.columns);
  for (intptr_t row = 0; row < result.rows; ++row) {
    std::ranges::fill(sums, Sum{});
    for (intptr_t inner = 0; inner < left.columns; ++inner) {
      const auto factor = static_cast<Sum>(left.Get(row, inner));
      for (intptr_t column = 0; column < result.columns; ++column)
        sums[column] += factor * static_cast<Sum>(right.Get(inner, column));
    }
    for (intptr_t column = 0; column < result.columns; ++column)
      result.Set(row, column, static_cast<T>(sums[column]));
  }
}

template <typename T, auto kGemm, auto kGemv>
void MultiplyByBlas(const Matrix<T>& left, const Matrix<T>& right, const Matrix<T>& result) {
  const std::optional<int> leading = result.Leading();
  if (!leading.has_value() || left.columns == 0 ||
      std::max({left.rows, left.columns, right.columns}) > INT_MAX)
    return MultiplyPlainly<T, T>(left, right, result);
  static constexpr std::array<T, 2> kFactors = {T{1}, T{0}};
  const auto factor = [](int index) {
    if constexpr (std::is_floating_point_v<T>) {
      return kFactors[index];
    } else {
      return &kFactors[index];
    }
  };
  if (result.rows != 1 && result.columns != 1) {
    const BlasOperand<T> first(left);
    const BlasOperand<T> second(right);
    return kGemm(CblasRowMajor, first.mode(), second.mode(), result.rows, result.columns,
                 left.columns, factor(0), first.elements, first.leading, second.elements,
                 second.leading, factor(1), result.elements(), *leading);
  }
  const bool is_row = result.rows == 1;
  const Matrix<T> whole = is_row ? right.Transposed() : left;
  const BlasOperand<T> matrix(whole);
  const BlasOperand<T> vector(is_row ? left.Transposed() : right);
  const Matrix<T> stored = matrix.is_transposed ? whole.Transposed() : whole;
  kGemv(CblasRowMajor, matrix.mode(), stored.rows, stored.columns, factor(0), matrix.elements,
        matrix.leading, vector.elements, vector.is_transposed ? 1 : vector.leading, factor(1),
        result.elements(), is_row ? 1 : *leading);
}

template <typename T, void (*kMultiply)(const Matrix<T>&, const Matrix<T>&, const Matrix<T>&)>
void Install(DType dtype) {
  const MatmulLoop loop = [](char** arrays, const intptr_t* extents, const intptr_t* strides,
                             void*) {
    for (intptr_t batch = 0; batch < extents[0]; ++batch) {
      const auto matrix = [&](int array, int rows, int columns) {
        return Matrix<T>{arrays[array] + (batch * strides[array]), extents[rows], extents[columns],
                         strides[3 + (2 * array)], strides[4 + (2 * array)]};
      };
      kMultiply(matrix(0, 1, 2), matrix(1, 2, 3), matrix(2, 1, 3));
    }
  };
  SetMatmulLoop(dtype, loop, nullptr);
}

// Signed integers wrap to the same bits as unsigned ones, so both use the unsigned loop.
template <typename T>
void InstallIntegers(DType with_sign, DType without) {
  for (const DType dtype : {with_sign, without})
    Install<T, MultiplyPlainly<T, std::common_type_t<T, uint32_t>>>(dtype);
}

template <typename T, auto kDot>
void DotByBlas(void* left, intptr_t left_stride, void* right, intptr_t right_stride, void* result,
               intptr_t length, void* /*unused*/) {
  const Matrix<T> first = {static_cast<char*>(left), length, 1, left_stride, 0};
  const Matrix<T> second = {static_cast<char*>(right), length, 1, right_stride, 0};
  const std::array steps = {first.Leading(), second.Leading()};
  if (steps[0].has_value() && steps[1].has_value()) {
    *static_cast<T*>(result) = kDot(length, first.elements(), steps[0].value_or(1),
                                    second.elements(), steps[1].value_or(1));
  } else {
    MultiplyPlainly<T, T>(first.Transposed(), second, {static_cast<char*>(result), 1, 1, 0, 0});
  }
}

}  // namespace

void InstallProducts() {
  using Single = std::complex<float>;
  using Double = std::complex<double>;
  Install<float, MultiplyByBlas<float, cblas_sgemm, cblas_sgemv>>(DType::kFloat32);
  Install<double, MultiplyByBlas<double, cblas_dgemm, cblas_dgemv>>(DType::kFloat64);
  Install<Single, MultiplyByBlas<Single, cblas_cgemm, cblas_cgemv>>(DType::kComplex64);
  Install<Double, MultiplyByBlas<Double, cblas_zgemm, cblas_zgemv>>(DType::kComplex128);
  Install<_Float16, MultiplyPlainly<_Float16, float>>(DType::kFloat16);
  Install<bool, MultiplyPlainly<bool, uint64_t>>(DType::kBool);
  InstallIntegers<uint8_t>(DType::kInt8, DType::kUInt8);
  InstallIntegers<uint16_t>(DType::kInt16, DType::kUInt16);
  InstallIntegers<uint32_t>(DType::kInt32, DType::kUInt32);
  InstallIntegers<uint64_t>(DType::kInt64, DType::kUInt64);
  SetDotFunction(DType::kFloat32, DotByBlas<float, cblas_sdot>);
  SetDotFunction(DType::kFloat64, DotByBlas<double, cblas_ddot>);
}

}  // namespace stillframe::runtime
