// Between DLPack's tensors and the runtime's arrays.
#pragma once

#include <dlpack/dlpack.h>

#include <memory>

#include "runtime/device/arguments.h"
#include "runtime/memory/allocator.h"
#include "runtime/package/manifest.h"

namespace stillframe::runtime {

struct DataDeleter {
  void operator()(char* data) const { FreeData(data); }
};
using OwnedData = std::unique_ptr<char, DataDeleter>;

struct TensorDeleter {
  void operator()(DLManagedTensor* tensor) const { tensor->deleter(tensor); }
};
using OwnedTensor = std::unique_ptr<DLManagedTensor, TensorDeleter>;

DLDataType ToDlpack(DType dtype);

// The error names the input, what was expected and what came.
absl::StatusOr<HostArray> ArrayOf(const DLTensor& tensor, const TensorSpec& spec);

// With no data. `order` is from the largest stride to the smallest, or empty for C's.
HostArray PackedLike(const HostArray& array, absl::Span<const int> order = {});
bool IsPacked(const HostArray& array);
// In C order, with `memory` as its own.
absl::StatusOr<HostArray> PackedCopy(const HostArray& array, OwnedData& memory);

OwnedTensor NewTensor(const HostArray& packed, DType dtype, OwnedData memory);

}  // namespace stillframe::runtime
