// Copies a call's array arguments to the NPU, and copies their changes back.
//
// The device has memory of its own, but the program must behave as if it worked on the host's
// arrays. So the copies keep their strides, and arrays that overlap on the host overlap in the same
// way on the device. Nothing is written back until the call has finished.
#pragma once

#include <vector>

#include "absl/container/inlined_vector.h"
#include "runtime/device/cpu_device.h"
#include "runtime/device/offload_plan.h"
#include "runtime/device/residents.h"

namespace stillframe::runtime {

// Describes an array like a `Strided`, but owns its extents and strides. It starts with a dummy
// axis of length 1, so that it can stand for an array with no axes. It may be empty.
struct HostArray {
  char* data = nullptr;
  int64_t item_size = 1;
  absl::InlinedVector<int64_t, 4> extents = {1};
  absl::InlinedVector<int64_t, 4> strides = {0};
  bool is_writeable = false;
  Resident* resident = nullptr;  // Set if the array's memory keeps a copy on the device.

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
    // The address of its first element on the device.
    Address address = 0;
    // If the region writes to the array, this is a copy of what was sent, laid out like the array's
    // span of memory. It shows later which elements have changed.
    std::vector<char> sent;
  };

  // `arrays` has one array for each of the plan's inputs.
  DeviceArguments(const OffloadPlan& plan, std::vector<HostArray> arrays, const int64_t* slots);

  // Copies the arrays into blocks that belong to `owner`, and puts their addresses in `slots`. It
  // returns `FailedPrecondition` if an array is too large or is not aligned.
  absl::Status CopyIn(NpuDevice& device, Address owner, int64_t* slots);
  // The arguments change only after all the written arrays have arrived. Only the elements that the
  // device has changed are stored, since other threads may have written to the rest.
  absl::Status CopyBack(Device& device) const;

  const Argument& WithHandle(int64_t handle) const;

 private:
  // Copies arrays whose spans overlap into a single block.
  absl::Status CopyGroup(NpuDevice& device, Address owner, absl::Span<Argument* const> group,
                         Span span);

  std::vector<Argument> arguments_;
};

}  // namespace stillframe::runtime
