// The copies that the NPU has of a call's array arguments.
#pragma once

#include <vector>

#include "absl/container/inlined_vector.h"
#include "runtime/device/cpu_device.h"
#include "runtime/device/offload_plan.h"
#include "runtime/device/residents.h"

namespace stillframe::runtime {

// A `Strided` that has its own numbers, and may be empty or have no axes.
struct HostArray {
  char* data = nullptr;
  int64_t item_size = 1;
  absl::InlinedVector<int64_t, 4> extents = {1};
  absl::InlinedVector<int64_t, 4> strides = {0};
  bool is_writeable = false;
  Resident* resident = nullptr;

  void AddAxis(int64_t extent, int64_t stride) {
    extents.push_back(extent);
    strides.push_back(stride);
  }
  bool empty() const { return std::ranges::count(extents, 0) != 0; }
  Strided At(char* first) const {
    return {first, extents.data(), strides.data(), static_cast<int>(extents.size()), item_size};
  }
  Strided strided() const { return At(data); }
};

class DeviceArguments {
 public:
  struct Argument {
    int64_t handle;
    HostArray array;
    OffloadPlan::Input use;
    Address address = 0;     // Of its first element.
    std::vector<char> sent;  // An image of its span, if it is written to.
  };

  // `arrays` are those of the plan's inputs.
  DeviceArguments(const OffloadPlan& plan, std::vector<HostArray> arrays, const int64_t* slots);

  // Arrays that overlap here do so there. One that the device cannot take is `FailedPrecondition`.
  absl::Status CopyIn(NpuDevice& device, Address owner, int64_t* slots);
  // The arguments change only if all that was written has arrived, and only in the elements that
  // have changed there, since other threads may have written to the rest.
  absl::Status CopyBack(Device& device) const;

  const Argument& WithHandle(int64_t handle) const;

 private:
  absl::Status CopyGroup(NpuDevice& device, Address owner, absl::Span<Argument* const> group,
                         Span span);

  std::vector<Argument> arguments_;
};

}  // namespace stillframe::runtime
