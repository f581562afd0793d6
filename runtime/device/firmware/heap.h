// A first-fit allocator for the device's memory.
//
// A block may belong to another block, and is then freed with it. That lets the host free all that
// a call has allocated with one command, whichever exit the program took.
#pragma once

#include <cstdint>

namespace stillframe::firmware {

class Heap {
 public:
  // Kernels read whole vectors and tables, so they may read up to this far past the end of a block.
  // This much is left unused at both ends of the heap.
  static constexpr uint32_t kMargin = 64 << 10;

  void Begin(char* memory, uint32_t bytes);

  // Returns a block that is aligned for vectors, or null if there is no room. `owner` may be null.
  void* Allocate(uint32_t bytes, void* owner);
  void Free(void* data);

 private:
  struct Block;

  Block* free_;  // The list of free blocks, sorted by address.
};

}  // namespace stillframe::firmware
