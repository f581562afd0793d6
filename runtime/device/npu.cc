#include "runtime/device/npu.h"

#include <pthread.h>

#include "runtime/status.h"

namespace stillframe::runtime {
namespace {

// Never destroyed: other threads may be using the device while the process exits.
struct Npu {
  std::recursive_timed_mutex mutex;
  std::shared_ptr<NpuDevice> device;
};

Npu*& TheNpu() {
  static Npu* npu = [] {
    pthread_atfork(nullptr, nullptr, [] {
      if (TheNpu()->device != nullptr) TheNpu()->device->Disown();
      TheNpu() = new Npu;
    });
    return new Npu;
  }();
  return npu;
}

}  // namespace

NpuLock::NpuLock() : lock_(TheNpu()->mutex, std::try_to_lock) {}

void NpuLock::Await() {
  if (!is_acquired()) lock_.lock();
}

void NpuLock::Await(std::chrono::milliseconds longest) {
  if (!is_acquired()) std::ignore = lock_.try_lock_for(longest);
}

NpuDevice* NpuLock::RunningDevice() {
  NpuDevice* device = TheNpu()->device.get();
  return device != nullptr && device->IsUsable() ? device : nullptr;
}

absl::StatusOr<std::shared_ptr<NpuDevice>> NpuLock::Device(const NpuSettings& settings) {
  std::shared_ptr<NpuDevice>& device = TheNpu()->device;
  if (RunningDevice() == nullptr) {
    device.reset();
    SF_LET(transport, StartEmulator(settings.emulator));
    device = std::make_shared<NpuDevice>(std::move(transport), settings.timeout);
  }
  return device;
}

}  // namespace stillframe::runtime
