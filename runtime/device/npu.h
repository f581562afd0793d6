// The process's one NPU: started on first use and again after a failure, and used by one thread at
// a time.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "runtime/device/npu_device.h"

namespace stillframe::runtime {

// They hold for the next device that is started.
struct NpuSettings {
  std::string emulator;
  Seconds timeout{0};
};

// The right to use the NPU. A thread may hold several, as when a signal handler makes a call.
class NpuTurn {
 public:
  // Takes it if it is free. The rest may be used only once it has come.
  NpuTurn();
  bool has_come() const { return lock_.owns_lock(); }
  void Await();
  void Await(std::chrono::milliseconds longest);

  absl::StatusOr<std::shared_ptr<NpuDevice>> Device(const NpuSettings& settings);
  // Null if none is running.
  NpuDevice* RunningDevice();

 private:
  std::unique_lock<std::recursive_timed_mutex> lock_;
};

}  // namespace stillframe::runtime
