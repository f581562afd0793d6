#include "runtime/kernels/matmul.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "runtime/kernels/aligned_operand.h"
#include "runtime/kernels/nest.h"
#include "runtime/kernels/outer_product.h"
#include "runtime/kernels/tiny_product.h"
#include "runtime/math/fp_errors.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

constexpr int kArrays = 3;
using Operands = std::array<char*, kArrays>;

// Whether the product is small and its result contiguous, so that `IsFinite` is a cheap test of it.
bool IsSmall(const MatrixProduct& product) {
  const auto& [dtype, rows, depth, columns, left, right, result] = product;
  return IsInexact(dtype) && dtype != DType::kFloat16 &&
         rows * columns <= tuning::kMostElementsToTestForFinite &&
         depth <= tuning::kMostElementsToTestForFinite &&
         (rows == 1 || result.row_stride == columns * SizeOf(dtype)) &&
         (columns == 1 || result.column_stride == SizeOf(dtype));
}

template <typename T>
bool IsFiniteAs(const MatrixProduct& product) {
  const T* parts = reinterpret_cast<const T*>(product.result.data);
  const int64_t count = product.rows * product.columns * (IsComplex(product.dtype) ? 2 : 1);
  bool is_finite = true;
  for (int64_t i = 0; i < count; ++i) is_finite &= std::isfinite(parts[i]);
  return is_finite;
}

// The result has to be contiguous.
bool IsFinite(const MatrixProduct& product) {
  return PartOf(product.dtype) == DType::kFloat32 ? IsFiniteAs<float>(product)
                                                  : IsFiniteAs<double>(product);
}

struct Products {
  DType dtype;
  int64_t batch_rank;
  const int64_t* extents;
  std::array<const int64_t*, kArrays> strides;
  TinyMultiplier tiny = nullptr;
  bool is_stacked = false;

  MatrixProduct At(const Operands& pointers) const {
    const auto matrix = [&](int array) {
      return MatrixProduct::Matrix{pointers[array], strides[array][batch_rank],
                                   strides[array][batch_rank + 1]};
    };
    const int64_t* core = extents + batch_rank;
    return {dtype, core[0], core[1], core[2], matrix(0), matrix(1), matrix(2)};
  }

  // Computes `count` products along the last batch axis. Like the other `Run` functions, it returns
  // the arithmetic errors.
  uint32_t RunRow(const Operands& pointers, int64_t count) const {
    MatrixProduct product = At(pointers);
    std::array<int64_t, kArrays> steps = {};
    for (int array = 0; array < kArrays && count > 1; ++array)
      steps[array] = strides[array][batch_rank - 1];
    for (; tiny != nullptr && count > 0 && tiny(product); --count) {
      product.left.data += steps[0];
      product.right.data += steps[1];
      product.result.data += steps[2];
    }
    if (count == 0) return 0;
    // Reading the flags takes as long as a small product, and a finite result shows that none is
    // set.
    if (count == 1 && IsSmall(product)) {
      CallMatmulLoop(product);
      if (IsFinite(product)) return 0;
    }
    TakeLibraryFpErrors();
    CallMatmulLoop(product, count, steps);
    return TakeLibraryFpErrors();
  }

  // Does the products [begin, end) of the batch, counted in C order.
  uint32_t Run(const Operands& first, int64_t begin, int64_t end) const {
    if (batch_rank == 0) return RunRow(first, 1);
    const int64_t length = extents[batch_rank - 1];
    uint32_t errors = 0;
    while (begin < end) {
      Operands pointers = first;
      for (int64_t axis = batch_rank - 1, rest = begin; axis >= 0; rest /= extents[axis--]) {
        for (int array = 0; array < kArrays; ++array)
          pointers[array] += rest % extents[axis] * strides[array][axis];
      }
      const int64_t count = std::min(length - (begin % length), end - begin);
      errors |= RunRow(pointers, count);
      begin += count;
    }
    return errors;
  }

  int64_t Count() const {
    int64_t count = 1;
    for (int64_t axis = 0; axis < batch_rank; ++axis) count *= extents[axis];
    return count;
  }

  // Whether BLAS can take this factor as it is. Otherwise NumPy's loop copies it, and needs the
  // host if that allocation fails, so the loop must not run on a worker thread.
  bool SuitsBlas(int side) const {
    const int64_t* own = strides[side] + batch_rank;
    const int64_t* core = extents + batch_rank + side;
    const int64_t size = SizeOf(dtype);
    return core[0] == 1 || core[1] == 1 || (own[1] == size && own[0] >= core[1] * size) ||
           (own[0] == size && own[1] >= core[0] * size);
  }

  bool CanRunInParallel() const {
    const int64_t* core = extents + batch_rank;
    return Count() > 1 && core[0] * core[1] * core[2] <= tuning::kMostTermsForThreads &&
           SuitsBlas(0) && SuitsBlas(1);
  }

  uint32_t RunInParallel(const Operands& pointers, int threads, int64_t work) const {
    const int64_t count = Count();
    const int64_t parts = std::min({count, work / tuning::kWorkPerThread, int64_t{4} * threads});
    if (threads == 1 || parts < 2) return Run(pointers, 0, count);
    std::atomic<uint32_t> errors = 0;
    ParallelFor(threads, static_cast<int>(parts), [&](int64_t part) {
      errors |= Run(pointers, count * part / parts, count * (part + 1) / parts);
    });
    return errors;
  }

  // Runs a stacked product in slabs of rows. BLAS packs a copy of all the rows that it is given,
  // and NumPy would have given it only a few at a time.
  uint32_t RunInSlabs(Operands pointers) const {
    const int64_t slabs = (extents[0] + tuning::kRowsOfSlab - 1) / tuning::kRowsOfSlab;
    uint32_t errors = 0;
    for (int64_t slab = 0; slab < slabs; ++slab) {
      const int64_t rows = (extents[0] + slab) / slabs;
      const std::array<int64_t, 3> fewer = {rows, extents[1], extents[2]};
      errors |= Products{dtype, 0, fewer.data(), strides}.RunRow(pointers, 1);
      for (const int array : {0, 2}) pointers[array] += rows * strides[array][0];
    }
    return errors;
  }

  // Products that share their right factor can be stacked into one taller product. That may change
  // the order of summation.
  bool CanStack() const {
    if (batch_rank == 0) return false;
    const int64_t last = batch_rank - 1;
    const int64_t rows = extents[batch_rank];
    const auto runs_on = [&](int array) {
      return rows == 1 || strides[array][last] == rows * strides[array][batch_rank];
    };
    return extents[last] == 1 ||
           (strides[1][last] == 0 && runs_on(0) && runs_on(2) && IsInexact(dtype));
  }

  uint32_t RunStacked(const Operands& pointers) const {
    if (batch_rank == 0 && is_stacked) return RunInSlabs(pointers);
    if (!CanStack()) return Run(pointers, 0, Count());
    const int64_t last = batch_rank - 1;
    const int64_t rows = extents[batch_rank];
    const bool is_single = extents[last] == 1;
    const auto without_last = [&](const int64_t* numbers, int count) {
      absl::InlinedVector<int64_t, 8> rest(numbers, numbers + batch_rank + count);
      rest.erase(rest.begin() + last);
      return rest;
    };
    auto fewer = without_last(extents, 3);
    fewer[last] = rows * extents[last];
    std::array<absl::InlinedVector<int64_t, 8>, kArrays> steps;
    Products stacked = {
        dtype, last, fewer.data(), {}, is_single ? tiny : nullptr, is_stacked || !is_single};
    for (int array = 0; array < kArrays; ++array) {
      steps[array] = without_last(strides[array], 2);
      if (array != 1 && rows == 1 && !is_single) steps[array][last] = strides[array][last];
      stacked.strides[array] = steps[array].data();
    }
    return stacked.RunStacked(pointers);
  }
};

// Whether `np.dot` gives BLAS a copy of the matrix.
bool DotCopies(const char* data, const int64_t* extents, const int64_t* strides, int64_t size) {
  if (std::bit_cast<intptr_t>(data) % size != 0) return true;
  if (extents[0] == 1 || extents[1] == 1)
    return extents[0] != extents[1] && strides[extents[0] == 1 ? 1 : 0] <= 0;
  const bool is_in_c_order = strides[1] == size && strides[0] == extents[1] * size;
  const bool is_in_fortran_order = strides[0] == size && strides[1] == extents[0] * size;
  return !is_in_c_order && !is_in_fortran_order;
}

// Replaces each of the two factors that NumPy would copy first. Returns false if memory runs out.
bool CopyFactors(Products& products, Operands& pointers, bool is_dot,
                 std::vector<AlignedCopy>& copies) {
  const auto rank = static_cast<size_t>(products.batch_rank);
  const int64_t size = SizeOf(products.dtype);
  for (const int side : {0, 1}) {
    const int64_t* core = products.extents + rank + side;
    if (IsAlignedOperand(pointers[side], {products.strides[side], rank + 2}, size) &&
        !(is_dot && DotCopies(pointers[side], core, products.strides[side], size)))
      continue;
    absl::InlinedVector<int64_t, 8> extents(products.extents, products.extents + rank);
    extents.insert(extents.end(), core, core + 2);
    copies.resize(2);
    if (!copies[side].Replace(pointers[side], products.strides[side], extents, size,
                              /*broadcast_axes=*/static_cast<int>(rank)))
      return false;
  }
  return true;
}

// `np.dot` treats a single element as a scalar. Two such are simply multiplied, and otherwise BLAS
// skips the work if the scalar is 0. Returns whether this has already produced the result.
template <typename T>
bool TakeAsScalars(const MatrixProduct& product) {
  const T left = *reinterpret_cast<T*>(product.left.data);
  const T right = *reinterpret_cast<T*>(product.right.data);
  T* result = reinterpret_cast<T*>(product.result.data);
  if (product.rows == 1 && product.columns == 1) {
    *result = left * right;
    return *result == 0;
  }
  if (!(product.rows == 1 && left == 0) && !(product.columns == 1 && right == 0)) return false;
  std::fill_n(result, product.rows * product.columns, 0);
  return true;
}

}  // namespace

template <DotKind kKind>
int64_t Matmul(CallContext* context, const int64_t* arguments, int64_t site) {
  Products products = {static_cast<DType>(arguments[0]), arguments[1], arguments + 2, {}};
  const int64_t rank = products.batch_rank;
  Operands pointers;
  const int64_t* next = products.extents + rank + 3;
  for (int array = 0; array < kArrays; ++array, next += rank + 3) {
    pointers[array] = std::bit_cast<char*>(next[0]);
    products.strides[array] = next + 1;
  }
  double terms = 1;
  for (int64_t axis = 0; axis < rank + 3; ++axis) {
    if (axis != rank + 1 && products.extents[axis] == 0) return 0;
    terms *= static_cast<double>(products.extents[axis]);
  }
  const int64_t count = products.Count();
  const auto work = static_cast<int64_t>(std::min(
      (tuning::kWorkOfMatrixTerm * terms) + (tuning::kWorkOfBlasCall * static_cast<double>(count)),
      1e15));
  context->Flush();
  std::vector<AlignedCopy> copies;
  if (!CopyFactors(products, pointers, kKind == DotKind::kOfCopies, copies)) return -1;
  const MatrixProduct first = products.At(pointers);
  if (count == 1 && TryOuterProduct(first)) {
    context->NoteWork(work);
    return work;
  }
  if (kKind == DotKind::kOfCopies && first.depth == 1) {
    // NumPy's routines for a single term round complex numbers differently, so NumPy must do it.
    if (IsComplex(first.dtype)) return -1;
    if (first.dtype == DType::kFloat32 ? TakeAsScalars<float>(first) : TakeAsScalars<double>(first))
      return work;
  }
  if (kKind == DotKind::kNone) {
    products.tiny = FindTinyMultiplier(first);
  } else if (count >= tuning::kLeastBatchToProbe) {
    products.tiny = FindExactTinyMultiplier(first);
  }
  const bool stacks = kKind == DotKind::kNone &&
                      tuning::kWorkOfMatrixTerm * terms >= tuning::kWorkToStack &&
                      products.CanStack();
  const bool is_parallel =
      !stacks && work >= 2 * tuning::kWorkPerThread && products.CanRunInParallel();
  is_parallel || products.tiny != nullptr ? context->NoteWork(work)
                                          : context->NoteWorkOfLibrary(work);
  const uint32_t errors = stacks        ? products.RunStacked(pointers)
                          : is_parallel ? products.RunInParallel(pointers, context->threads(), work)
                                        : products.Run(pointers, 0, count);
  // For one term, `np.dot` calls BLAS where this loop does not, and may meet other errors.
  if (kKind == DotKind::kOfCopies && first.depth == 1 && !IsFinite(first)) return -1;
  if (context->TakeForeignError()) return -1;
  return errors == 0 || context->NoteFpErrors(site, errors) ? work : -1;
}

template int64_t Matmul<DotKind::kNone>(CallContext*, const int64_t*, int64_t);
template int64_t Matmul<DotKind::kInPlace>(CallContext*, const int64_t*, int64_t);
template int64_t Matmul<DotKind::kOfCopies>(CallContext*, const int64_t*, int64_t);

}  // namespace stillframe::runtime
