#include "runtime/kernels/matmul.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "runtime/kernels/aligned_operand.h"
#include "runtime/kernels/few_rows.h"
#include "runtime/kernels/tiny_product.h"
#include "runtime/math/fp_errors.h"

namespace stillframe::runtime {
namespace {

struct Loop {
  MatmulLoop function = nullptr;
  void* data = nullptr;
};
std::array<Loop, kDTypeCount> loops;

constexpr int kArrays = 3;
constexpr int64_t kSmallMatrix = 10'000;  // Elements.
constexpr int64_t kWorkToStack = 100'000;
constexpr int64_t kRowsOfSlab = 2048;
using Operands = std::array<char*, kArrays>;

struct Product {
  DType dtype;
  int64_t batch_rank;
  const int64_t* extents;
  std::array<const int64_t*, kArrays> strides;
  int threads = 1;
  bool is_stacked = false;

  // With a `count`, also along the last batch axis.
  uint32_t RunOne(Operands pointers, int64_t count = 1) const {
    const auto matrix = [&](int array) {
      return MatrixProduct::Matrix{pointers[array], strides[array][batch_rank],
                                   strides[array][batch_rank + 1]};
    };
    const std::array<intptr_t, 4> core = {count, extents[batch_rank], extents[batch_rank + 1],
                                          extents[batch_rank + 2]};
    if (count == 1) {
      const MatrixProduct single = {core[1], core[2], core[3], matrix(0), matrix(1), matrix(2)};
      if (MultiplyTiny(dtype, single)) return 0;
      if (const std::optional<uint32_t> errors = MultiplyFewRows(dtype, single, threads))
        return *errors;
    }
    std::array<intptr_t, 9> steps = {};
    for (int array = 0; array < kArrays; ++array)
      std::copy_n(strides[array] + batch_rank, 2, &steps[kArrays + (2 * array)]);
    for (int array = 0; array < kArrays && count > 1; ++array)
      steps[array] = strides[array][batch_rank - 1];
    const Loop& loop = loops[static_cast<int>(dtype)];
    TakeLibraryFpErrors();
    loop.function(pointers.data(), core.data(), steps.data(), loop.data);
    return TakeLibraryFpErrors();
  }

  // BLAS packs a copy of all the rows that it is given, where NumPy would give it a few at a time.
  uint32_t RunInSlabs(Operands pointers) const {
    const int64_t slabs = (extents[0] + kRowsOfSlab - 1) / kRowsOfSlab;
    uint32_t errors = 0;
    for (int64_t slab = 0; slab < slabs; ++slab) {
      const int64_t rows = (extents[0] + slab) / slabs;
      const std::array<int64_t, 3> fewer = {rows, extents[1], extents[2]};
      errors |= Product{dtype, 0, fewer.data(), strides, threads}.RunOne(pointers);
      for (const int array : {0, 2}) pointers[array] += rows * strides[array][0];
    }
    return errors;
  }

  // Batches that share their right operand are more rows of one product.
  uint32_t RunStacked(Operands pointers) const {
    if (batch_rank == 0) return is_stacked ? RunInSlabs(pointers) : RunOne(pointers);
    const int64_t last = batch_rank - 1;
    const int64_t rows = extents[batch_rank];
    const auto runs_on = [&](int array) {
      return rows == 1 || strides[array][last] == rows * strides[array][batch_rank];
    };
    const bool is_single = extents[last] == 1;
    if (!is_single && (strides[1][last] != 0 || !runs_on(0) || !runs_on(2) || !IsInexact(dtype)))
      return Run(0, pointers);
    const auto without_last = [&](const int64_t* numbers, int count) {
      absl::InlinedVector<int64_t, 8> rest(numbers, numbers + batch_rank + count);
      rest.erase(rest.begin() + last);
      return rest;
    };
    auto fewer = without_last(extents, 3);
    fewer[last] = rows * extents[last];
    std::array<absl::InlinedVector<int64_t, 8>, kArrays> steps;
    Product stacked = {dtype, last, fewer.data(), {}, threads, is_stacked || !is_single};
    for (int array = 0; array < kArrays; ++array) {
      steps[array] = without_last(strides[array], 2);
      if (array != 1 && rows == 1 && !is_single) steps[array][last] = strides[array][last];
      stacked.strides[array] = steps[array].data();
    }
    return stacked.RunStacked(pointers);
  }

  // Returns the arithmetic errors.
  uint32_t Run(int64_t axis, Operands pointers) const {
    if (axis == batch_rank) return RunOne(pointers);
    const bool is_last = axis == batch_rank - 1;
    if (is_last && extents[axis + 2] * extents[axis + 3] < kSmallMatrix &&
        !IsTiny(dtype, extents[axis + 1], extents[axis + 2], extents[axis + 3]))
      return RunOne(pointers, extents[axis]);
    uint32_t errors = 0;
    for (int64_t i = 0; i < extents[axis]; ++i) {
      errors |= Run(axis + 1, pointers);
      for (int array = 0; array < kArrays; ++array) pointers[array] += strides[array][axis];
    }
    return errors;
  }
};

// Replaces each of the two factors that NumPy would copy first. Returns false if memory runs out.
bool AlignFactors(Product& product, Operands& pointers, std::vector<AlignedCopy>& copies) {
  const auto rank = static_cast<size_t>(product.batch_rank);
  const int64_t item_size = SizeOf(product.dtype);
  for (const int side : {0, 1}) {
    if (IsAlignedOperand(pointers[side], {product.strides[side], rank + 2}, item_size)) continue;
    absl::InlinedVector<int64_t, 8> extents(product.extents, product.extents + rank);
    extents.insert(extents.end(), product.extents + rank + side, product.extents + rank + side + 2);
    copies.resize(2);
    if (!copies[side].Replace(pointers[side], product.strides[side], extents, item_size))
      return false;
  }
  return true;
}

}  // namespace

void SetMatmulLoop(DType dtype, MatmulLoop loop, void* data) {
  loops[static_cast<int>(dtype)] = {loop, data};
}

int64_t Matmul(CallContext* context, const int64_t* arguments, int64_t site) {
  Product product = {static_cast<DType>(arguments[0]), arguments[1], arguments + 2, {}};
  const int64_t rank = product.batch_rank;
  Operands pointers;
  const int64_t* next = product.extents + rank + 3;
  for (int array = 0; array < kArrays; ++array, next += rank + 3) {
    pointers[array] = std::bit_cast<char*>(next[0]);
    product.strides[array] = next + 1;
  }
  double products = 1;
  for (int64_t axis = 0; axis < rank + 3; ++axis) {
    if (axis != rank + 1 && product.extents[axis] == 0) return 0;
    products *= static_cast<double>(product.extents[axis]);
  }
  const auto work = static_cast<int64_t>(std::min(4 * products, 1e15));
  context->Flush();
  std::vector<AlignedCopy> copies;
  if (!AlignFactors(product, pointers, copies)) return -1;
  const int64_t* core = product.extents + rank;
  IsTiny(product.dtype, core[0], core[1], core[2]) ? context->NoteWork(work)
                                                   : context->NoteWorkOfLibrary(work);
  product.threads = work < kLongWork ? 1 : context->threads();
  const uint32_t errors =
      work < kWorkToStack ? product.Run(0, pointers) : product.RunStacked(pointers);
  if (context->TakeForeignError()) return -1;
  return errors == 0 || context->NoteFpErrors(site, errors) ? work : -1;
}

}  // namespace stillframe::runtime
