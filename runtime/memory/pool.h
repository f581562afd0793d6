// Keeps large freed blocks for later calls, because touching fresh pages costs more than most
// kernels do.
//
// The pool holds at most `PoolLimit` bytes, and raises Stillframe's peak use of memory by at most
// `tuning::kMostPoolSlackBytes`. Beyond that, a request that it cannot meet makes it free as many
// bytes as were requested.
#pragma once

#include <cstddef>

namespace stillframe::runtime {

// A block of memory from `malloc`.
struct Block {
  char* start = nullptr;
  size_t size = 0;

  // Calls `madvise` on the pages that lie wholly inside the block.
  void Advise(int advice) const;
};

// Returns a block of this size or a little more, if the pool has one and `may_be_used` is set.
// Otherwise it frees blocks to make room for the caller's own allocation, and returns an empty one.
Block TakeFromPool(size_t size, bool may_be_used);
void GiveToPool(Block block);
void ReleasePool();

size_t PooledBytes();
size_t PoolLimit();

}  // namespace stillframe::runtime
