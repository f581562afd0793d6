#include "runtime/device/firmware/heap.h"

#include "runtime/device/firmware/abi.h"

namespace stillframe::firmware {

struct alignas(kVectorBytes) Heap::Block {
  uint32_t length;  // In multiples of the size of this header, which is included.
  Block* next;      // The next in the free list, or in the owner's list.
  Block** link;     // The pointer to this block in the owner's list, or null if it has no owner.
  Block* owned;     // The head of the list of blocks that this one owns.
};

void Heap::Begin(char* memory, uint32_t bytes) {
  free_ = reinterpret_cast<Block*>(memory + kMargin);
  free_->length = (bytes - (2 * kMargin)) / sizeof(Block);
  free_->next = nullptr;
}

void* Heap::Allocate(uint32_t bytes, void* owner) {
  const uint32_t length = (bytes / sizeof(Block)) + 2;
  Block** link = &free_;
  while (*link != nullptr && (*link)->length < length) link = &(*link)->next;
  Block* block = *link;
  if (block == nullptr) return nullptr;
  *link = block->next;
  if (block->length > length) {
    block[length].length = block->length - length;
    block[length].next = block->next;
    *link = block + length;
  }
  block->length = length;
  block->owned = nullptr;
  block->link = owner != nullptr ? &static_cast<Block*>(owner)[-1].owned : nullptr;
  if (owner != nullptr) {
    block->next = *block->link;
    if (block->next != nullptr) block->next->link = &block->next;
    *block->link = block;
  }
  return block + 1;
}

void Heap::Free(void* data) {
  Block* block = static_cast<Block*>(data) - 1;
  while (block->owned != nullptr) Free(block->owned + 1);
  if (block->link != nullptr) {
    *block->link = block->next;
    if (block->next != nullptr) block->next->link = block->link;
  }
  Block* before = nullptr;
  Block* after = free_;
  for (; after != nullptr && after < block; after = after->next) before = after;
  const auto join = [](Block* first, Block* second) {
    const bool touch = first + first->length == second;
    first->next = touch ? second->next : second;
    if (touch) first->length += second->length;
  };
  join(block, after);
  if (before == nullptr) {
    free_ = block;
  } else {
    join(before, block);
  }
}

}  // namespace stillframe::firmware
