// Memory of the host's that never changes, and so can keep its copy on the NPU between calls.
#pragma once

#include <memory>

#include "runtime/device/npu_device.h"

namespace stillframe::runtime {

// The host's own lock must guard making, finding and destroying these.
class Resident {
 public:
  // `bytes` must stay as they are while this lives.
  explicit Resident(Span bytes);
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  ~Resident();

  // The one that holds these bytes, or null.
  static Resident* Holding(Span bytes);

  // It is copied first, if this device does not have it.
  absl::StatusOr<Address> AddressOn(NpuDevice& device, const char* byte);

 private:
  Span bytes_;
  std::weak_ptr<NpuDevice> device_;
  SharedBlock copy_;
};

}  // namespace stillframe::runtime
