// Keeps the small blocks of memory of dead containers for new ones.
//
// A collection frees so many blocks at once that `malloc` would merge them, only to split them
// again. Each block does come from `malloc`, so `std::realloc` and `std::free` may be used on it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

namespace stillframe::heap {

class BlockPool {
 public:
  BlockPool() = default;
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool() { Clear(); }

  // These two throw `std::bad_alloc` if memory runs out. A block of no bytes is null.
  void* Allocate(size_t bytes) {
    const size_t size_class = SizeClassOf(bytes);
    if (size_class >= idle_.size()) return Checked(std::malloc(bytes));
    void*& first = idle_[size_class];
    return first != nullptr ? std::exchange(first, NextOf(first))
                            : Checked(std::malloc(size_class * kStep));
  }
  void* Enlarge(void* block, size_t old_bytes, size_t bytes) {
    if (SizeClassOf(bytes) >= idle_.size()) return Checked(std::realloc(block, bytes));
    void* larger = Allocate(bytes);
    if (block != nullptr) std::memcpy(larger, block, old_bytes);
    Free(block, old_bytes);
    return larger;
  }

  void Free(void* block, size_t bytes) {
    if (block == nullptr || SizeClassOf(bytes) >= idle_.size()) return std::free(block);
    NextOf(block) = std::exchange(idle_[SizeClassOf(bytes)], block);
  }
  // Gives the idle blocks back to `malloc`.
  void Clear() {
    for (void*& first : idle_) {
      while (first != nullptr) std::free(std::exchange(first, NextOf(first)));
    }
  }

 private:
  static constexpr size_t kStep = 16;

  static size_t SizeClassOf(size_t bytes) { return (bytes + kStep - 1) / kStep; }
  static void*& NextOf(void* idle) { return *static_cast<void**>(idle); }
  static void* Checked(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

  std::array<void*, 33> idle_ = {};
};

}  // namespace stillframe::heap
