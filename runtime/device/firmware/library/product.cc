// Computes matrix products of bytes with HVX's dot-product instructions, one tile at a time. The
// calling kernel takes each tile of sums straight through the rest of its steps.
//
// One instruction multiplies four bytes of a row by four bytes of each of 32 columns. So the
// columns are interleaved in fours into a "panel". The rows are read as 32-bit words, and are
// packed first unless they are contiguous and aligned.
#include "runtime/device/firmware/context.h"
#include "runtime/device/firmware/library/vectors.h"

namespace stillframe::firmware {

struct Product {
  // How many iterations of the first row loop a tile has. It comes first, where the kernel reads
  // it.
  int32_t iterations;

  const ProductShape* shape;
  Context* context;
  int32_t depth;
  int32_t words;  // The length of a row in 32-bit words.
  int32_t run;    // How many consecutive bytes of a row are adjacent in memory.
  int32_t rows_of_iteration;
  int32_t columns;
  bool rows_are_words;
  bool columns_are_words;
  const char* packed_from;  // The address of the first row that `packed` holds a copy of.
  int32_t* row_offsets;
  int32_t* offsets_in_row;
  int32_t* offsets_in_column;
  char* packed;
  Vector* panel;
  Vector* sums;
};

namespace {

constexpr int32_t kWord = 4;
constexpr int32_t kLanes = kVectorBytes / kWord;
constexpr int32_t kVectors = ProductShape::kMostColumns / kLanes;
constexpr int32_t kRowsAtOnce = 4;
constexpr uint32_t kRowsOfTile = 128;
// Shorter runs are copied byte by byte.
constexpr int32_t kLongRun = 4;

// Extends the first `count` offsets by an outer loop, and returns the new number of offsets.
int32_t Repeat(int32_t* offsets, int32_t count, int32_t extent, int32_t stride) {
  for (int32_t i = count; i < count * extent; ++i) offsets[i] = offsets[i - count] + stride;
  return count * extent;
}

template <bool kRowsAreSigned, bool kColumnsAreSigned>
Vector Accumulate(Vector sums, int32_t row, Vector columns) {
  if constexpr (!kColumnsAreSigned) {
    return kRowsAreSigned ? Q6_Vw_vrmpyacc_VwVubRb(sums, columns, row)
                          : Q6_Vuw_vrmpyacc_VuwVubRub(sums, columns, row);
  }
  return kRowsAreSigned ? Q6_Vw_vrmpyacc_VwVbVb(sums, Q6_V_vsplat_R(row), columns)
                        : Q6_Vw_vrmpyacc_VwVubVb(sums, Q6_V_vsplat_R(row), columns);
}

template <bool kRowsAreSigned, bool kColumnsAreSigned, int kWidth>
void MultiplyTile(const Product& product, const char* first, const int32_t* offsets, int32_t rows,
                  int32_t vector) {
  const int32_t words = product.words;
  const Vector* panel = product.panel + vector;
  Vector* tile = product.sums + vector;
  for (; rows > 0; rows -= kRowsAtOnce, offsets += kRowsAtOnce, tile += kRowsAtOnce * kVectors) {
    Vector sums[kRowsAtOnce][kWidth];
    const int32_t* starts[kRowsAtOnce];
#pragma unroll
    for (int row = 0; row < kRowsAtOnce; ++row) {
      starts[row] = reinterpret_cast<const int32_t*>(first + offsets[row < rows ? row : 0]);
      for (Vector& sum : sums[row]) sum = Q6_V_vzero();
    }
#pragma nounroll
    for (int32_t word = 0; word < words; ++word) {
#pragma unroll
      for (int i = 0; i < kRowsAtOnce * kWidth; ++i) {
        Vector& sum = sums[i / kWidth][i % kWidth];
        sum = Accumulate<kRowsAreSigned, kColumnsAreSigned>(
            sum, starts[i / kWidth][word], panel[(word * kVectors) + (i % kWidth)]);
      }
    }
#pragma unroll
    for (int i = 0; i < kRowsAtOnce * kWidth; ++i)
      tile[(i / kWidth * kVectors) + (i % kWidth)] = sums[i / kWidth][i % kWidth];
  }
}

template <bool kRowsAreSigned, bool kColumnsAreSigned>
void Multiply(const Product& product, const char* first, const int32_t* offsets, int32_t rows) {
  if (product.columns > 2 * kLanes)
    return MultiplyTile<kRowsAreSigned, kColumnsAreSigned, kVectors>(product, first, offsets, rows,
                                                                     0);
  for (int32_t vector = 0; vector * kLanes < product.columns; ++vector)
    MultiplyTile<kRowsAreSigned, kColumnsAreSigned, 1>(product, first, offsets, rows, vector);
}

void PackRows(const Product& product, const char* first, int32_t rows) {
  const int32_t length = product.words * kWord;
  const int32_t depth = product.depth;
  const int32_t run = product.run;
  const int32_t* row_offsets = product.row_offsets;
  const int32_t* offsets = product.offsets_in_row;
  char* __restrict target = product.packed;
  if (run >= kLongRun) {
    for (int32_t row = 0; row < rows; ++row, target += length) {
#pragma nounroll
      for (int32_t i = 0; i < depth; i += run)
        CopyVectors(target + i, first + row_offsets[row] + offsets[i], run);
    }
    return;
  }
  for (int32_t row = 0; row < rows; row += 2, target += 2 * length) {
    const char* __restrict upper = first + row_offsets[row];
    const char* __restrict lower = first + row_offsets[row + 1 < rows ? row + 1 : row];
#pragma nounroll
    for (int32_t i = 0; i < depth; ++i) {
      const int32_t offset = offsets[i];
      target[i] = upper[offset];
      target[length + i] = lower[offset];
    }
  }
}

uint64_t WholeVectors(uint64_t bytes) { return (bytes + kVectorBytes) & -uint64_t{kVectorBytes}; }

}  // namespace

// Returns null if there is not enough memory, or if the sums could overflow 32 bits and must not.
Product* BeginProduct(Context* context, const ProductShape* shape) asm("sf.product_begin");
// Packs up to `kMostColumns` columns into the panel, for the tiles that follow.
void TakeColumns(Product& product, const char* first, int32_t count) asm("sf.product_columns");
// Computes a tile of that many iterations of the first row loop, and returns its sums.
const Vector* MultiplyRows(Product& product, const char* first,
                           int32_t iterations) asm("sf.product_rows");
void EndProduct(Product* product) asm("sf.product_end");

Product* BeginProduct(Context* context, const ProductShape* shape) {
  const auto* row_loops = reinterpret_cast<const ProductShape::RowLoop*>(shape + 1);
  const auto* depth_loops =
      reinterpret_cast<const ProductShape::DepthLoop*>(row_loops + shape->row_loops);
  uint64_t depth = 1;
  uint64_t rows_of_iteration = 1;
  for (int32_t loop = 0; loop < shape->depth_loops; ++loop) depth *= depth_loops[loop].extent;
  for (int32_t loop = 1; loop < shape->row_loops; ++loop)
    rows_of_iteration *= row_loops[loop].extent;
  if (depth >
      (shape->may_wrap != 0 ? runtime::protocol::kDataBytes : ProductShape::kMostExactDepth))
    return nullptr;
  int32_t iterations = 1;
  while (iterations < row_loops[0].extent &&
         uint64_t{2} * iterations * rows_of_iteration <= kRowsOfTile)
    iterations *= 2;
  if (iterations > row_loops[0].extent) iterations = row_loops[0].extent;
  const uint64_t rows = (iterations * rows_of_iteration) + kRowsAtOnce;
  const uint64_t words = (depth + kWord - 1) / kWord;
  const uint64_t sizes[] = {sizeof(Product),
                            2 * rows * kWord,
                            depth * kWord,
                            depth * kWord,
                            (rows * words * kWord) + kVectorBytes,
                            words * kVectors * kVectorBytes,
                            rows * kVectors * kVectorBytes};
  uint64_t bytes = 0;
  for (const uint64_t size : sizes) bytes += WholeVectors(size);
  if (bytes >= runtime::protocol::kDataBytes) return nullptr;
  auto* next = static_cast<char*>(context->allocate(bytes, context));
  if (next == nullptr) return nullptr;
  const uint64_t* size = sizes;
  const auto take = [&]() -> void* {
    char* start = next;
    next += WholeVectors(*size++);
    return start;
  };
  Product& product = *static_cast<Product*>(take());
  product = {.iterations = iterations,
             .shape = shape,
             .context = context,
             .depth = static_cast<int32_t>(depth),
             .words = static_cast<int32_t>(words),
             .run = 1,
             .rows_of_iteration = static_cast<int32_t>(rows_of_iteration),
             .row_offsets = static_cast<int32_t*>(take()),
             .offsets_in_row = static_cast<int32_t*>(take()),
             .offsets_in_column = static_cast<int32_t*>(take()),
             .packed = static_cast<char*>(take()),
             .panel = static_cast<Vector*>(take()),
             .sums = static_cast<Vector*>(take())};

  product.row_offsets[0] = product.offsets_in_row[0] = product.offsets_in_column[0] = 0;
  product.columns_are_words = shape->column_stride % kWord == 0;
  for (int32_t loop = shape->depth_loops - 1, count = 1; loop >= 0 && depth != 0; --loop) {
    const auto [extent, row_stride, column_stride] = depth_loops[loop];
    if (product.run == count && row_stride == count) product.run *= extent;
    product.columns_are_words &= column_stride == count;
    Repeat(product.offsets_in_row, count, extent, row_stride);
    count = Repeat(product.offsets_in_column, count, extent, column_stride);
  }
  product.rows_are_words = product.run == product.depth;
  int32_t count = 1;
  for (int32_t loop = shape->row_loops - 1; loop >= 0; --loop) {
    const auto [extent, stride] = row_loops[loop];
    product.rows_are_words &= stride % kWord == 0;
    count = Repeat(product.row_offsets, count, loop == 0 ? iterations : extent, stride);
  }
  // The second half of the table has the offsets of the rows within `packed`.
  for (int32_t row = 0; row < count; ++row)
    product.row_offsets[count + row] = row * product.words * kWord;
  return &product;
}

void TakeColumns(Product& product, const char* first, int32_t count) {
  product.columns = count;
  const int32_t stride = product.shape->column_stride;
  const int32_t depth = product.depth;
  Vector* panel = product.panel;
  int32_t done = 0;
  if (product.columns_are_words && reinterpret_cast<uintptr_t>(first) % kWord == 0) {
    for (; done + kWord <= depth; done += kWord, panel += kVectors)
      Pack(panel, first + done, stride, count, kWord);
  }
  for (; done < depth; done += kWord, panel += kVectors) {
    Vector lines[kWord];
#pragma unroll
    for (int32_t i = 0; i < kWord; ++i) {
      lines[i] = Q6_V_vzero();
      if (done + i >= depth) continue;
      const char* line = first + product.offsets_in_column[done + i];
      if (stride != 1) Pack(panel, line, stride, count, 1);
      lines[i] = stride != 1 ? *panel : LoadVector(line);
    }
    const HVX_VectorPair near = Q6_W_vshuff_VVR(lines[1], lines[0], -1);
    const HVX_VectorPair far = Q6_W_vshuff_VVR(lines[3], lines[2], -1);
    const HVX_VectorPair low = Q6_W_vshuff_VVR(Q6_V_lo_W(far), Q6_V_lo_W(near), -2);
    const HVX_VectorPair high = Q6_W_vshuff_VVR(Q6_V_hi_W(far), Q6_V_hi_W(near), -2);
    panel[0] = Q6_V_lo_W(low);
    panel[1] = Q6_V_hi_W(low);
    panel[2] = Q6_V_lo_W(high);
    panel[3] = Q6_V_hi_W(high);
  }
}

const Vector* MultiplyRows(Product& product, const char* first, int32_t iterations) {
  const int32_t rows = iterations * product.rows_of_iteration;
  const int32_t* offsets = product.row_offsets;
  if (!product.rows_are_words || reinterpret_cast<uintptr_t>(first) % kWord != 0) {
    if (product.packed_from != first) PackRows(product, first, rows);
    product.packed_from = iterations == product.iterations ? first : nullptr;
    first = product.packed;
    offsets += product.iterations * product.rows_of_iteration;
  }
  const ProductShape& shape = *product.shape;
  if (shape.rows_are_signed != 0) {
    shape.columns_are_signed != 0 ? Multiply<true, true>(product, first, offsets, rows)
                                  : Multiply<true, false>(product, first, offsets, rows);
  } else {
    shape.columns_are_signed != 0 ? Multiply<false, true>(product, first, offsets, rows)
                                  : Multiply<false, false>(product, first, offsets, rows);
  }
  return product.sums;
}

void EndProduct(Product* product) { product->context->free(product); }

}  // namespace stillframe::firmware
