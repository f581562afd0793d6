#include "runtime/kernels/aligned_operand.h"

#include "runtime/kernels/strided.h"

namespace stillframe::runtime {

bool AlignedCopy::Replace(char*& data, const int64_t*& strides, absl::Span<const int64_t> extents,
                          int64_t item_size, int broadcast_axes) {
  const auto rank = static_cast<int>(extents.size());
  // `Copy` needs at least one axis, so one of length 1 is added.
  absl::InlinedVector<int64_t, 4> stored(rank + 1, 1);
  absl::InlinedVector<int64_t, 4> source_strides(strides, strides + rank);
  source_strides.push_back(0);
  strides_.assign(rank + 1, 0);
  int64_t bytes = item_size;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (extents[axis] == 0) return true;  // Nothing will be read.
    if (strides[axis] == 0 && axis < broadcast_axes) continue;
    stored[axis] = extents[axis];
    strides_[axis] = bytes;
    if (__builtin_mul_overflow(bytes, extents[axis], &bytes)) return false;
  }
  data_.reset(static_cast<char*>(AllocateData(bytes, /*zeroed=*/false)));
  if (data_ == nullptr) return false;
  const int axes = std::max(rank, 1);
  Copy({data_.get(), stored.data(), strides_.data(), axes, item_size},
       {data, stored.data(), source_strides.data(), axes, item_size});
  data = data_.get();
  strides = strides_.data();
  return true;
}

}  // namespace stillframe::runtime
