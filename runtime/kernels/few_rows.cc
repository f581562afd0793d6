#include "runtime/kernels/few_rows.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <vector>

#include "runtime/math/fp_errors.h"
#include "runtime/threads/thread_pool.h"

namespace stillframe::runtime {
namespace {

constexpr int kMostRows = 8;
constexpr int64_t kLeastBytes = int64_t{16} << 20;  // Less than this may well be in the cache.
// A strip of columns is one thread's task. Its rows are long enough for the prefetcher, and its
// sums stay in the second-level cache.
constexpr int64_t kStripBytes = 8192;
constexpr int64_t kVectorBytes = 64;
// Terms are summed in three levels, which keeps the error within that of BLAS's two.
constexpr int kStepsInRegisters = 8;
constexpr int64_t kStepsInPartial = 256;

template <typename T>
T& At(const MatrixProduct::Matrix& matrix, int64_t row, int64_t column) {
  return *reinterpret_cast<T*>(matrix.data + (row * matrix.row_stride) +
                               (column * matrix.column_stride));
}

template <typename T>
struct Strip {
  static constexpr int64_t kLanes = kVectorBytes / sizeof(T);
  static constexpr int64_t kWidth = kStripBytes / sizeof(T);
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;

  const MatrixProduct& product;
  int64_t first_column;
  int64_t width;
  std::vector<T> partial = std::vector<T>(kMostRows * kWidth);

  // The last vector overlaps the one before it rather than run past the end, and has sums of its
  // own.
  int64_t ColumnOf(int64_t start) const { return first_column + std::min(start, width - kLanes); }

  template <int kSteps>
  [[gnu::target("avx512f")]] void AddSteps(int64_t first_step) {
    std::array<std::array<T, kSteps>, kMostRows> factors;
    for (int row = 0; row < product.rows; ++row) {
      for (int step = 0; step < kSteps; ++step)
        factors[row][step] = At<T>(product.left, row, first_step + step);
    }
    const MatrixProduct::Matrix right = product.right;
    const int64_t rows = product.rows;
    T* const sums = partial.data();
    for (int64_t start = 0, end = width; start < end; start += kLanes) {
      Vector terms[kSteps];  // As a template argument, GCC would take the type for a scalar.
      const int64_t column = ColumnOf(start);
#pragma GCC unroll 8
      for (int step = 0; step < kSteps; ++step) {
        const char* address = reinterpret_cast<char*>(&At<T>(right, first_step + step, column));
        std::memcpy(&terms[step], address, kVectorBytes);
        __builtin_prefetch(address + (kSteps * right.row_stride), 0, 2);
      }
      for (int64_t row = 0; row < rows; ++row) {
        Vector sum = terms[0] * factors[row][0];
#pragma GCC unroll 8
        for (int step = 1; step < kSteps; ++step) sum += terms[step] * factors[row][step];
        Vector so_far;
        std::memcpy(&so_far, sums + (row * kWidth) + start, kVectorBytes);
        so_far += sum;
        std::memcpy(sums + (row * kWidth) + start, &so_far, kVectorBytes);
      }
    }
  }

  void Run() {
    const int64_t whole = width / kLanes * kLanes;
    for (int64_t begin = 0; begin < product.depth; begin += kStepsInPartial) {
      std::ranges::fill(partial, 0);
      const int64_t end = std::min(begin + kStepsInPartial, product.depth);
      int64_t step = begin;
      for (; step + kStepsInRegisters <= end; step += kStepsInRegisters)
        AddSteps<kStepsInRegisters>(step);
      for (; step < end; ++step) AddSteps<1>(step);
      for (int64_t row = 0; row < product.rows; ++row) {
        for (int64_t column = 0; column < width; ++column) {
          const T sum =
              partial[(row * kWidth) + (column < whole ? column : column + whole + kLanes - width)];
          T& total = At<T>(product.result, row, first_column + column);
          total = begin == 0 ? sum : total + sum;
        }
      }
    }
  }
};

template <typename T>
std::optional<uint32_t> MultiplyAs(const MatrixProduct& product, int most_threads) {
  constexpr int64_t kItem = sizeof(T);
  const bool suits = product.rows > 1 && product.rows <= kMostRows &&
                     product.depth >= kStepsInPartial && product.right.column_stride == kItem &&
                     product.columns * kItem >= kStripBytes / 2 &&
                     product.depth * product.columns * kItem >= kLeastBytes;
  if (!suits || __builtin_cpu_supports("avx512f") == 0) return std::nullopt;
  // How the columns are shared out changes no sum.
  const int64_t threads =
      std::min<int64_t>(most_threads, product.columns * kItem / (kStripBytes / 4));
  const int64_t rounds =
      (product.columns + (threads * Strip<T>::kWidth) - 1) / (threads * Strip<T>::kWidth);
  const int64_t strips = rounds * threads;
  std::atomic<uint32_t> errors = 0;
  ParallelFor(most_threads, static_cast<int>(threads), [&](int thread) {
    TakeFpErrors();
    for (int64_t strip = thread * rounds; strip < (thread + 1) * rounds; ++strip) {
      const int64_t first = product.columns * strip / strips;
      Strip<T>{product, first, (product.columns * (strip + 1) / strips) - first}.Run();
    }
    errors |= TakeFpErrors();
  });
  return errors.load();
}

}  // namespace

std::optional<uint32_t> MultiplyFewRows(DType dtype, const MatrixProduct& product,
                                        int most_threads) {
  if (!IsFloat(dtype)) return std::nullopt;
  return dtype == DType::kFloat32 ? MultiplyAs<float>(product, most_threads)
                                  : MultiplyAs<double>(product, most_threads);
}

}  // namespace stillframe::runtime
