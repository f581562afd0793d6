#include "runtime/c_api/tensors.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/c_api/stillframe.h"
#include "runtime/package/json.h"

namespace stillframe::runtime {
namespace {

bool IsDType(DLDataType given, DType dtype) {
  return given.code == ToDlpack(dtype).code && given.bits == ToDlpack(dtype).bits &&
         given.lanes == 1;
}

std::string Describe(DLDataType given, absl::Span<const int64_t> shape) {
  std::string name = "an unknown dtype";
  for (int number = 0; number < kDTypeCount; ++number) {
    if (IsDType(given, static_cast<DType>(number))) name = NameOf(static_cast<DType>(number));
  }
  const auto add = [](std::string* text, int64_t extent) {
    *text += extent == TensorSpec::kOpen ? "any" : std::to_string(extent);
  };
  return absl::StrCat(name, " of shape (", absl::StrJoin(shape, ", ", add), ")");
}

struct Output {
  OwnedData memory;
  HostArray array;
  std::optional<DLManagedTensor> managed;
};

}  // namespace

DLDataType ToDlpack(DType dtype) {
  constexpr std::array<uint8_t, 5> kCodes = {SF_DL_BOOL, kDLInt, kDLUInt, kDLFloat, kDLComplex};
  return {kCodes[std::string_view("biufc").find(Info(dtype).kind)],
          static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
}

absl::StatusOr<HostArray> ArrayOf(const DLTensor& tensor, const TensorSpec& spec) {
  const auto refuse = [&](const std::string& cause) {
    return absl::InvalidArgumentError(absl::StrCat("the input `", spec.name, "` ", cause));
  };
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank || (tensor.ndim > 0 && tensor.shape == nullptr))
    return refuse("has no valid shape");
  if (tensor.device.device_type != kDLCPU) return refuse("must be on the CPU");
  const absl::Span<const int64_t> shape(tensor.shape, tensor.ndim);
  const auto fits = [](int64_t given, int64_t wanted) {
    return given >= 0 && (given == wanted || wanted == TensorSpec::kOpen);
  };
  if (!IsDType(tensor.dtype, spec.dtype) || !std::ranges::equal(shape, spec.shape, fits))
    return refuse(absl::StrCat("must be ", Describe(ToDlpack(spec.dtype), spec.shape), ", not ",
                               Describe(tensor.dtype, shape)));
  HostArray array = {.item_size = SizeOf(spec.dtype), .is_writeable = spec.is_written};
  int64_t bytes = array.item_size;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(shape[axis], 1), &bytes) ||
        bytes > INT64_MAX / 2)
      return refuse("is too large");
    array.AddAxis(shape[axis],
                  tensor.strides != nullptr ? tensor.strides[axis] * array.item_size : 0);
  }
  if (tensor.data == nullptr && !array.empty()) return refuse("has no data");
  if (tensor.strides == nullptr) array = PackedLike(array);
  array.data = std::bit_cast<char*>(std::bit_cast<uintptr_t>(tensor.data) + tensor.byte_offset);
  return array;
}

HostArray PackedLike(const HostArray& array, absl::Span<const int> order) {
  HostArray packed = array;
  packed.data = nullptr;
  int64_t stride = array.item_size;
  for (size_t place = array.extents.size() - 1; place > 0; --place) {
    const size_t axis = order.empty() ? place : order[place - 1] + 1;
    packed.strides[axis] = std::exchange(stride, stride * array.extents[axis]);
  }
  return packed;
}

bool IsPacked(const HostArray& array) {
  int64_t stride = array.item_size;
  for (size_t axis = array.extents.size() - 1; axis > 0; stride *= array.extents[axis--]) {
    if (array.extents[axis] != 1 && array.strides[axis] != stride) return false;
  }
  return std::bit_cast<intptr_t>(array.data) % std::min<int64_t>(array.item_size, 8) == 0;
}

absl::StatusOr<HostArray> PackedCopy(const HostArray& array, OwnedData& memory) {
  HostArray copy = PackedLike(array);
  memory.reset(static_cast<char*>(AllocateData(
      copy.extents.size() > 1 ? copy.extents[1] * copy.strides[1] : copy.item_size, false)));
  if (memory == nullptr) return absl::ResourceExhaustedError("there is too little memory");
  copy.data = memory.get();
  if (!array.empty()) Copy(copy.strided(), array.strided());
  return copy;
}

OwnedTensor NewTensor(const HostArray& packed, DType dtype, OwnedData memory) {
  auto* output = new Output{std::move(memory), PackedLike(packed), std::nullopt};
  HostArray& array = output->array;
  for (int64_t& stride : array.strides) stride /= array.item_size;
  return OwnedTensor(&output->managed.emplace(DLManagedTensor{
      {packed.data,
       {kDLCPU, 0},
       static_cast<int>(array.extents.size()) - 1,
       ToDlpack(dtype),
       array.extents.data() + 1,
       array.strides.data() + 1,
       0},
      output,
      [](DLManagedTensor* self) { delete static_cast<Output*>(self->manager_ctx); }}));
}

}  // namespace stillframe::runtime
