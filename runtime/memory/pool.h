// Large blocks that were freed, kept for later calls: touching fresh pages costs more than most
// kernels. It holds at most `PoolLimit`, and raises the peak of what Stillframe has in use by at
// most 16 MiB: beyond that, a request that it cannot meet makes it give that much back.
#pragma once

#include <cstddef>

namespace stillframe::runtime {

// From `malloc`.
struct Block {
  char* start = nullptr;
  size_t size = 0;

  // For the pages that lie wholly inside it.
  void Advise(int advice) const;
};

// Returns a block of about this size if there is one and `may_be_used`, and otherwise makes room.
Block TakeFromPool(size_t size, bool may_be_used);
void GiveToPool(Block block);
void ReleasePool();

size_t PooledBytes();
size_t PoolLimit();

}  // namespace stillframe::runtime
