#include "runtime/kernels/tiny_product.h"

#include <array>
#include <cstring>

namespace stillframe::runtime {
namespace {

constexpr int64_t kMostDepth = 6;
constexpr int64_t kMostTerms = 128;

template <typename T>
T Read(const char* address) {
  T number;
  std::memcpy(&number, address, sizeof(T));
  return number;
}

template <typename T, bool kIsComplex, int kDepth>
bool Multiply(const MatrixProduct& product) {
  const auto [rows, depth, columns, left, right, result] = product;
  T doubt = 0;  // Stays 0 while all is finite.
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::array<T, 2> sum = {};
#pragma GCC unroll 8
      for (int64_t step = 0; step < kDepth; ++step) {
        const char* a = left.data + (row * left.row_stride) + (step * left.column_stride);
        const char* b = right.data + (step * right.row_stride) + (column * right.column_stride);
        if constexpr (kIsComplex) {
          sum[0] += (Read<T>(a) * Read<T>(b)) - (Read<T>(a + sizeof(T)) * Read<T>(b + sizeof(T)));
          sum[1] += (Read<T>(a) * Read<T>(b + sizeof(T))) + (Read<T>(a + sizeof(T)) * Read<T>(b));
        } else {
          sum[0] += Read<T>(a) * Read<T>(b);
        }
      }
      doubt += (sum[0] + sum[1]) * 0;
      std::memcpy(result.data + (row * result.row_stride) + (column * result.column_stride),
                  sum.data(), sizeof(T) * (kIsComplex ? 2 : 1));
    }
  }
  return doubt == 0;
}

template <typename T, bool kIsComplex, int kDepth = kMostDepth>
bool MultiplyAtDepth(const MatrixProduct& product) {
  if (product.depth == kDepth) return Multiply<T, kIsComplex, kDepth>(product);
  if constexpr (kDepth > 2) return MultiplyAtDepth<T, kIsComplex, kDepth - 1>(product);
  return false;
}

}  // namespace

bool IsTiny(DType dtype, int64_t rows, int64_t depth, int64_t columns) {
  return IsInexact(dtype) && dtype != DType::kFloat16 && depth >= 2 && depth <= kMostDepth &&
         rows <= kMostTerms && columns <= kMostTerms && rows * columns * depth <= kMostTerms;
}

bool MultiplyTiny(DType dtype, const MatrixProduct& product) {
  if (!IsTiny(dtype, product.rows, product.depth, product.columns)) return false;
  switch (dtype) {
    case DType::kFloat32:
      return MultiplyAtDepth<float, false>(product);
    case DType::kFloat64:
      return MultiplyAtDepth<double, false>(product);
    case DType::kComplex64:
      return MultiplyAtDepth<float, true>(product);
    case DType::kComplex128:
      return MultiplyAtDepth<double, true>(product);
    default:
      return false;
  }
}

}  // namespace stillframe::runtime
