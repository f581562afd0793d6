// The host's end of the stream to the firmware. A port to a real device supplies another.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace stillframe::runtime {

using Seconds = std::chrono::duration<double>;

// Destroying it stops the device.
class Transport {
 public:
  virtual ~Transport() = default;

  // These fail if the device is gone, or if no byte moves for so long.
  virtual absl::Status Send(const void* data, size_t bytes, Seconds patience) = 0;
  virtual absl::Status Receive(void* data, size_t bytes, Seconds patience) = 0;

  virtual bool IsAlive() = 0;
  // In a forked child, whose parent has the device: lets go of it without stopping it.
  virtual void Disown() = 0;
  // 0 if it is no process.
  virtual int process() const = 0;
};

// Runs the firmware in a process of `qemu-hexagon`, which ends with this one.
absl::StatusOr<std::unique_ptr<Transport>> StartEmulator(const std::string& path);

}  // namespace stillframe::runtime
