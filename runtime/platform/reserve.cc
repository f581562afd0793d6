#include "runtime/platform/reserve.h"
#include "runtime/platform/headroom.h"

#include <sys/mman.h>

#include <atomic>
#include <new>

#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

std::atomic<void*> reserve = nullptr;

// The pages are never touched, so they count only against limits on address space and commitment.
void* MapUntouched(int64_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

void OnFailedNew() {
  if (!HasReserve()) throw std::bad_alloc();
  ReleaseReserve();
}

}  // namespace

bool HasReserve() { return reserve.load(std::memory_order_relaxed) != nullptr; }

bool HoldReserve() {
  if (HasReserve()) return true;
  if (std::get_new_handler() == nullptr) std::set_new_handler(OnFailedNew);
  void* memory =
      HasHeadroom(2 * tuning::kReserveBytes) ? MapUntouched(tuning::kReserveBytes) : nullptr;
  if (void* other = memory != nullptr ? reserve.exchange(memory) : nullptr)
    munmap(other, tuning::kReserveBytes);
  return memory != nullptr;
}

void ReleaseReserve() {
  if (void* memory = reserve.exchange(nullptr)) munmap(memory, tuning::kReserveBytes);
}

}  // namespace stillframe::runtime
