// The device's memory. A block may belong to another, and is then freed with it.
#pragma once

#include <cstdint>

namespace stillframe::firmware {

class Heap {
 public:
  // Kernels read whole vectors and tables, so they may look this far past the end of a block.
  static constexpr uint32_t kMargin = 64 << 10;

  void Begin(char* memory, uint32_t bytes);

  // Aligned for vectors, or null. `owner` may be null.
  void* Allocate(uint32_t bytes, void* owner);
  void Free(void* data);

 private:
  struct Block;

  Block* free_;  // In the order of their addresses.
};

}  // namespace stillframe::firmware
