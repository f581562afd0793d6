// Keeps copies of constant host memory on the NPU between calls.
//
// Other arguments are copied on every call. That would be wasteful for large arrays that never
// change, such as a model's weights.
#pragma once

#include <memory>

#include "runtime/device/npu_device.h"

namespace stillframe::runtime {

// A range of host memory that has such a copy. There is no lock here, so the host's own lock must
// guard creating, finding and destroying these.
class Resident {
 public:
  // The memory must not change while this object lives.
  explicit Resident(Span bytes);
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  ~Resident();

  // Returns the resident that contains these bytes, or null.
  static Resident* Holding(Span bytes);

  // Translates a host address. The memory is copied first, if this device does not have it yet.
  absl::StatusOr<Address> AddressOn(NpuDevice& device, const char* byte);

 private:
  Span bytes_;
  std::weak_ptr<NpuDevice> device_;
  SharedBlock copy_;
};

}  // namespace stillframe::runtime
