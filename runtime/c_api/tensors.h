// Converts between DLPack's tensors, which the C interface takes and returns, and the runtime's
// arrays.
//
// A package's code expects packed inputs, which are contiguous, aligned and in C order. An input
// with any other layout is copied first.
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

// Checks a tensor against its spec, and returns a view of it. An error names the input, what was
// expected and what was given.
absl::StatusOr<HostArray> ArrayOf(const DLTensor& tensor, const TensorSpec& spec);

// Returns the same shape with contiguous strides and no data. `order` lists the axes from the
// largest stride to the smallest, and is empty for C order.
HostArray PackedLike(const HostArray& array, absl::Span<const int> order = {});
bool IsPacked(const HostArray& array);
// Copies the array in C order, into new memory that `memory` then owns.
absl::StatusOr<HostArray> PackedCopy(const HostArray& array, OwnedData& memory);

OwnedTensor NewTensor(const HostArray& packed, DType dtype, OwnedData memory);

}  // namespace stillframe::runtime
