#include "runtime/kernels/combine.h"

#include <cmath>
#include <cstring>
#include <type_traits>

namespace stillframe::runtime {
namespace {

template <typename T>
T CombineTwo(Combiner combiner, T left, T right) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(left)) return left;
    if (std::isnan(right)) return right;
  }
  // Integers are combined as unsigned, so that they wrap.
  using Wide = std::conditional_t<std::is_floating_point_v<T>, T, uint64_t>;
  switch (combiner) {
    case Combiner::kAdd:
      return static_cast<T>(static_cast<Wide>(left) + static_cast<Wide>(right));
    case Combiner::kMultiply:
      return static_cast<T>(static_cast<Wide>(left) * static_cast<Wide>(right));
    case Combiner::kMinimum:
      return left < right ? left : right;
    default:
      return left > right ? left : right;
  }
}

template <typename T>
void CombineAs(Combiner combiner, int64_t* slots, int count) {
  for (int distance = 1; distance < count; distance *= 2) {
    for (int i = 0; i + distance < count; i += 2 * distance) {
      T left;
      T right;
      std::memcpy(&left, &slots[i], sizeof(T));
      std::memcpy(&right, &slots[i + distance], sizeof(T));
      left = CombineTwo(combiner, left, right);
      std::memcpy(&slots[i], &left, sizeof(T));
    }
  }
}

template <typename T>
void AddVectorsOf(char* vectors, int count, int64_t bytes) {
  auto* numbers = reinterpret_cast<T*>(vectors);
  for (; count > 1; count /= 2) {
    const int64_t half = count / 2 * bytes / static_cast<int64_t>(sizeof(T));
    for (int64_t i = 0; i < half; ++i) numbers[i] += numbers[half + i];
  }
}

}  // namespace

void AddVectors(DType dtype, char* vectors, int count, int64_t length, char* sum) {
  const int64_t bytes = length * SizeOf(dtype);
  (PartOf(dtype) == DType::kFloat32 ? AddVectorsOf<float> : AddVectorsOf<double>)(vectors, count,
                                                                                  bytes);
  std::memcpy(sum, vectors, bytes);
}

void Combine(Combiner combiner, DType dtype, int64_t* slots, int count) {
  // In the order of `DType`. Reductions in the dtypes after these are not cut.
  static constexpr std::array<void (*)(Combiner, int64_t*, int), kDTypeCount> kByDType = {
      CombineAs<bool>,     CombineAs<int8_t>,  CombineAs<int16_t>,  CombineAs<int32_t>,
      CombineAs<int64_t>,  CombineAs<uint8_t>, CombineAs<uint16_t>, CombineAs<uint32_t>,
      CombineAs<uint64_t>, CombineAs<float>,   CombineAs<double>};
  kByDType[static_cast<int>(dtype)](combiner, slots, count);
}

}  // namespace stillframe::runtime
