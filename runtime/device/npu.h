// Gives access to the one NPU that the whole process shares.
//
// The device is started on first use, and again after a failure. Only one thread may use it at a
// time, so it is reached through a lock.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "runtime/device/npu_device.h"

namespace stillframe::runtime {

// These settings take effect only when a device is started.
struct NpuSettings {
  std::string emulator;
  Seconds timeout{0};
};

// A lock on the NPU. It is recursive, since a signal handler may make a call during another.
class NpuLock {
 public:
  // Takes the lock if it is free. Otherwise the caller must `Await` it before using the device.
  NpuLock();
  bool is_acquired() const { return lock_.owns_lock(); }
  void Await();
  void Await(std::chrono::milliseconds longest);

  // Starts a device, unless one is running.
  absl::StatusOr<std::shared_ptr<NpuDevice>> Device(const NpuSettings& settings);
  // Returns null if no device is running.
  NpuDevice* RunningDevice();

 private:
  std::unique_lock<std::recursive_timed_mutex> lock_;
};

}  // namespace stillframe::runtime
