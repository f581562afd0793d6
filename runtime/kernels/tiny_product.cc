#include "runtime/kernels/tiny_product.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "runtime/kernels/product_order.h"

namespace stillframe::runtime {
namespace {

constexpr int64_t kMostDepth = 6;
constexpr int64_t kMostTerms = 128;

enum class Terms : uint8_t { kRounded, kFused, kComplex };

template <typename T>
T Read(const char* address) {
  T number;
  std::memcpy(&number, address, sizeof(T));
  return number;
}

template <typename T, Terms kTerms, int kDepth>
[[gnu::always_inline]] inline bool Multiply(const MatrixProduct& product) {
  const auto [dtype, rows, depth, columns, left, right, result] = product;
  T nan_if_not_finite = 0;  // This becomes NaN if any element of the result is not finite.
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::array<T, 2> sum = {};
#pragma GCC unroll 8
      for (int64_t step = 0; step < kDepth; ++step) {
        const char* a = left.At(row, step);
        const char* b = right.At(step, column);
        if constexpr (kTerms == Terms::kComplex) {
          sum[0] += (Read<T>(a) * Read<T>(b)) - (Read<T>(a + sizeof(T)) * Read<T>(b + sizeof(T)));
          sum[1] += (Read<T>(a) * Read<T>(b + sizeof(T))) + (Read<T>(a + sizeof(T)) * Read<T>(b));
        } else if constexpr (kTerms == Terms::kFused) {
          sum[0] = std::fma(Read<T>(a), Read<T>(b), sum[0]);
        } else {
          sum[0] += Read<T>(a) * Read<T>(b);
        }
      }
      nan_if_not_finite += (sum[0] + sum[1]) * 0;
      std::memcpy(result.At(row, column), sum.data(),
                  sizeof(T) * (kTerms == Terms::kComplex ? 2 : 1));
    }
  }
  return nan_if_not_finite == 0;
}

template <typename T, int kDepth>
[[gnu::target("fma")]] bool MultiplyFused(const MatrixProduct& product) {
  return Multiply<T, Terms::kFused, kDepth>(product);
}

template <typename T, Terms kTerms, int kDepth = kMostDepth>
TinyMultiplier AtDepth(int64_t depth) {
  if constexpr (kDepth > 2) {
    if (depth != kDepth) return AtDepth<T, kTerms, kDepth - 1>(depth);
  }
  if constexpr (kTerms == Terms::kFused) {
    return MultiplyFused<T, kDepth>;
  } else {
    return [](const MatrixProduct& product) { return Multiply<T, kTerms, kDepth>(product); };
  }
}

template <Terms kTerms>
TinyMultiplier OfKind(const MatrixProduct& product) {
  return PartOf(product.dtype) == DType::kFloat32 ? AtDepth<float, kTerms>(product.depth)
                                                  : AtDepth<double, kTerms>(product.depth);
}

}  // namespace

bool IsTiny(DType dtype, int64_t rows, int64_t depth, int64_t columns) {
  return IsInexact(dtype) && dtype != DType::kFloat16 && depth >= 2 && depth <= kMostDepth &&
         rows <= kMostTerms && columns <= kMostTerms && rows * columns * depth <= kMostTerms;
}

TinyMultiplier FindTinyMultiplier(const MatrixProduct& product) {
  if (!IsTiny(product.dtype, product.rows, product.depth, product.columns)) return nullptr;
  return IsComplex(product.dtype) ? OfKind<Terms::kComplex>(product)
                                  : OfKind<Terms::kRounded>(product);
}

TinyMultiplier FindExactTinyMultiplier(const MatrixProduct& product) {
  const auto& [dtype, rows, depth, columns, left, right, result] = product;
  if (!IsTiny(dtype, rows, depth, columns) || IsComplex(dtype)) return nullptr;
  const int64_t size = SizeOf(dtype);
  const auto strides = [size](const MatrixProduct::Matrix& matrix) {
    return std::array{matrix.row_stride / size, matrix.column_stride / size};
  };
  // Two batches can have a matrix in common at any place.
  const std::vector<TermOrder>& orders = FindProductOrder(
      {dtype, rows, depth, columns, strides(left), strides(right), /*may_alias=*/true});
  const auto are_sequential = [&](bool is_fused) {
    return !orders.empty() &&
           std::ranges::count(orders, TermOrder::Sequential(static_cast<int>(depth), is_fused)) ==
               std::ssize(orders);
  };
  if (are_sequential(/*is_fused=*/false)) return OfKind<Terms::kRounded>(product);
  return are_sequential(/*is_fused=*/true) && __builtin_cpu_supports("fma") != 0
             ? OfKind<Terms::kFused>(product)
             : nullptr;
}

}  // namespace stillframe::runtime
