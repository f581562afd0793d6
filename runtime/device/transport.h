// The interface to the host's end of the byte stream that leads to the firmware.
//
// emulator.cc has the only implementation. A port to a real device would supply another, along with
// firmware/platform.h for the device's end.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace stillframe::runtime {

using Seconds = std::chrono::duration<double>;

// Destroying the transport stops the device.
class Transport {
 public:
  virtual ~Transport() = default;

  // These fail if the device is gone, or if no byte is transferred for as long as `patience`.
  virtual absl::Status Send(const void* data, size_t bytes, Seconds patience) = 0;
  virtual absl::Status Receive(void* data, size_t bytes, Seconds patience) = 0;

  virtual bool IsAlive() = 0;
  // In a forked child, releases the parent's device without stopping it.
  virtual void Disown() = 0;
  // The id of the process that runs the device, or 0 if there is none.
  virtual int process() const = 0;
};

// Runs the firmware in a child process, which ends with this one. `path` is that of `qemu-hexagon`.
absl::StatusOr<std::unique_ptr<Transport>> StartEmulator(const std::string& path);

}  // namespace stillframe::runtime
