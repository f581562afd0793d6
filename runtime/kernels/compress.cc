#include "runtime/kernels/compress.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "runtime/dtype.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

constexpr uint64_t kEightTrue = 0x0101010101010101;

class Compression {
 public:
  explicit Compression(const int64_t* arguments)
      : output_(std::bit_cast<char*>(arguments[0])),
        length_(arguments[1]),
        rank_(arguments[2]),
        extents_(arguments + 3),
        mask_(extents_ + rank_),
        item_size_(mask_[1 + rank_]),
        source_(mask_ + 2 + rank_) {}

  int64_t Elements() const {
    int64_t elements = 1;
    for (int axis = 0; axis < rank_; ++axis) elements *= extents_[axis];
    return elements;
  }

  void Run() {
    Visit(0, std::bit_cast<const char*>(mask_[0]),
          item_size_ != 0 ? std::bit_cast<const char*>(source_[0]) : nullptr);
    // The output falls short only if another thread has changed the mask since it was counted.
    const int64_t bytes = item_size_ != 0 ? item_size_ : 8 * rank_;
    if (found_ < length_) std::memset(output_ + (found_ * bytes), 0, (length_ - found_) * bytes);
  }

 private:
  // Each element is stored, and kept only if it is selected, so that no branch is mispredicted.
  template <typename Store>
  void Row(const char* mask, Store store) {
    const int64_t extent = extents_[rank_ - 1];
    const int64_t stride = mask_[rank_];
    const int64_t length = length_;
    int64_t found = found_;
    for (int64_t first = 0; first < extent; first += 8) {
      uint64_t eight = 1;
      if (stride == 1 && first + 8 <= extent) std::memcpy(&eight, mask + first, 8);
      if (eight == 0) continue;
      if (eight == kEightTrue && found + 8 <= length) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < 8; ++i) store(found + i, first + i);
        found += 8;
        continue;
      }
      if (stride == 1 && first + 8 <= extent && found + 8 <= length) {
#pragma GCC unroll 8
        for (int64_t i = first; i < first + 8; ++i) {
          store(found, i);
          found += mask[i] != 0 ? 1 : 0;
        }
        continue;
      }
      for (int64_t i = first; i < std::min(first + 8, extent) && found < length; ++i) {
        store(found, i);
        found += mask[i * stride] != 0 ? 1 : 0;
      }
    }
    found_ = found;
  }

  template <int kSize>
  void RowOfItems(const char* mask, const char* source) {
    Row(mask, [output = output_, source, stride = source_[rank_]](int64_t to, int64_t from) {
      std::memcpy(output + (to * kSize), source + (from * stride), kSize);
    });
  }

  void RowOfCoordinates(const char* mask) {
    auto* rows = reinterpret_cast<int64_t*>(output_);
    if (rank_ == 1) return Row(mask, [rows](int64_t to, int64_t from) { rows[to] = from; });
    const int64_t first = found_;
    Row(mask,
        [rows, rank = rank_](int64_t to, int64_t from) { rows[((to + 1) * rank) - 1] = from; });
    for (int axis = 0; axis + 1 < rank_; ++axis) {
      for (int64_t row = first; row < found_; ++row) rows[(row * rank_) + axis] = position_[axis];
    }
  }

  void Visit(int axis, const char* mask, const char* source) {
    if (axis + 1 < rank_) {
      for (int64_t& i = position_[axis] = 0; i < extents_[axis]; ++i) {
        Visit(axis + 1, mask + (i * mask_[1 + axis]),
              source != nullptr ? source + (i * source_[1 + axis]) : nullptr);
      }
      return;
    }
    switch (item_size_) {
      case 0:
        return RowOfCoordinates(mask);
      case 1:
        return RowOfItems<1>(mask, source);
      case 2:
        return RowOfItems<2>(mask, source);
      case 4:
        return RowOfItems<4>(mask, source);
      case 8:
        return RowOfItems<8>(mask, source);
      default:
        return RowOfItems<16>(mask, source);
    }
  }

  char* output_;
  int64_t length_;
  int64_t rank_;
  const int64_t* extents_;
  const int64_t* mask_;  // The mask's pointer, then its strides.
  int64_t item_size_;
  const int64_t* source_;  // The source's pointer, then its strides.
  int64_t found_ = 0;
  std::array<int64_t, kMaxRank> position_ = {};
};

}  // namespace

int64_t Compress(CallContext* context, const int64_t* arguments, int64_t /*site*/) {
  if (arguments[1] == 0) return 0;
  context->Flush();
  Compression compression(arguments);
  const int64_t work = compression.Elements() * tuning::kWorkOfMaskElement;
  context->NoteWork(work);
  compression.Run();
  return work;
}

}  // namespace stillframe::runtime
