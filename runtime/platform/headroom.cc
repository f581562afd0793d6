#include "runtime/platform/headroom.h"

#include <sys/mman.h>

namespace stillframe::runtime {

bool HasHeadroom(size_t bytes) {
  // Only a writable mapping counts towards the limit on data.
  void* probe = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (probe == MAP_FAILED) return false;
  munmap(probe, bytes);
  return true;
}

}  // namespace stillframe::runtime
