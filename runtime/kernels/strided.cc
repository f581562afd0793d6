#include "runtime/kernels/strided.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <numeric>

namespace stillframe::runtime {
namespace {

// Whether the arrays interleave without touching, as two columns of a matrix do. Modulo the
// greatest common divisor of all the strides, each array has a single address, so only those two
// are compared.
bool Interleave(const Strided& first, const Strided& second) {
  int64_t period = 0;
  for (int axis = first.rank - 1; axis >= 0; --axis) {
    for (const int64_t stride : {first.strides[axis], second.strides[axis]}) {
      if (stride != period) period = std::gcd(period, stride);
      if (period != 0 && period <= first.item_size) return false;
    }
  }
  if (period < first.item_size + second.item_size) return false;
  const int64_t gap = (((second.data - first.data) % period) + period) % period;
  return gap >= first.item_size && gap + second.item_size <= period;
}

template <typename Item>
void CopyRow(char* target, int64_t target_stride, const char* source, int64_t source_stride,
             int64_t count) {
  if (target_stride == sizeof(Item) && source_stride == sizeof(Item)) {
    std::memcpy(target, source, count * sizeof(Item));
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(target + (i * target_stride), source + (i * source_stride), sizeof(Item));
  }
}

template <typename Item>
void CopyFrom(int axis, const Strided& target, char* to, const Strided& source, const char* from) {
  if (axis == target.rank - 1) {
    CopyRow<Item>(to, target.strides[axis], from, source.strides[axis], target.extents[axis]);
    return;
  }
  for (int64_t i = 0; i < target.extents[axis]; ++i) {
    CopyFrom<Item>(axis + 1, target, to + (i * target.strides[axis]), source,
                   from + (i * source.strides[axis]));
  }
}

template <size_t kItemSize>
void CopyChangedFrom(int axis, Strided target, Strided source, Strided reference) {
  for (int64_t i = 0; i < target.extents[axis]; ++i) {
    if (axis < target.rank - 1) {
      CopyChangedFrom<kItemSize>(axis + 1, target, source, reference);
    } else if (std::memcmp(source.data, reference.data, kItemSize) != 0) {
      std::memcpy(target.data, source.data, kItemSize);
    }
    for (Strided* array : {&target, &source, &reference}) array->data += array->strides[axis];
  }
}

}  // namespace

bool Interferes(const Strided& output, const Strided& input) {
  if (!BytesOf(output).Overlaps(BytesOf(input))) return false;
  const bool same_elements =
      output.data == input.data && output.item_size == input.item_size &&
      std::equal(output.strides, output.strides + output.rank, input.strides);
  return !same_elements && !Interleave(output, input);
}

bool NumpyCopyReadsItsOwnWrites(const Strided& target, const Strided& source) {
  if (target.strides[0] == source.strides[0] || source.strides[0] == 0 ||
      (target.strides[0] < 0) != (source.strides[0] < 0)) {
    return false;
  }
  const int64_t count = target.extents[0];
  const int64_t write_step = std::abs(target.strides[0]);
  const int64_t read_step = std::abs(source.strides[0]);
  const intptr_t first_write = BytesOf(target).begin;
  const intptr_t first_read = BytesOf(source).begin;
  const bool backwards = first_read < first_write && first_read + (count * read_step) > first_write;
  // Both are walked from their lowest address, like two sorted lists.
  for (int64_t write = 0, read = 0; write < count && read < count;) {
    const intptr_t gap = (first_read + (read * read_step)) - (first_write + (write * write_step));
    if (std::abs(gap) < target.item_size && (backwards ? write > read : write < read)) return true;
    ++(gap > 0 ? write : read);
  }
  return false;
}

void Copy(const Strided& target, const Strided& source) {
  switch (target.item_size) {
    case 1:
      return CopyFrom<uint8_t>(0, target, target.data, source, source.data);
    case 2:
      return CopyFrom<uint16_t>(0, target, target.data, source, source.data);
    case 4:
      return CopyFrom<uint32_t>(0, target, target.data, source, source.data);
    case 16:
      return CopyFrom<__uint128_t>(0, target, target.data, source, source.data);
    default:
      return CopyFrom<uint64_t>(0, target, target.data, source, source.data);
  }
}

void CopyChanged(const Strided& target, const Strided& source, const Strided& reference) {
  switch (target.item_size) {
    case 1:
      return CopyChangedFrom<1>(0, target, source, reference);
    case 2:
      return CopyChangedFrom<2>(0, target, source, reference);
    case 4:
      return CopyChangedFrom<4>(0, target, source, reference);
    case 16:
      return CopyChangedFrom<16>(0, target, source, reference);
    default:
      return CopyChangedFrom<8>(0, target, source, reference);
  }
}

}  // namespace stillframe::runtime
