#include "runtime/memory/pool.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "runtime/tally.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

constexpr size_t kPageBytes = 4096;

struct Pool {
  // Frees the oldest blocks.
  void ShrinkTo(size_t most_bytes, size_t most_blocks = tuning::kMostPooledBlocks) {
    while (bytes > most_bytes || blocks.size() > most_blocks) {
      bytes -= blocks.front().size;
      std::free(blocks.front().start);
      freed_sizes[freed++ % tuning::kMostPooledBlocks] = blocks.front().size;
      blocks.erase(blocks.begin());
    }
  }

  // Idle blocks must not raise the peak. But blocks of two sizes would then evict each other on
  // every call, so a request for a size that was recently evicted adds to the slack that is
  // allowed.
  void MakeRoomFor(size_t size) {
    if (std::ranges::count(freed_sizes, size) != 0)
      slack = std::min(slack + size, tuning::kMostPoolSlackBytes);
    if (bytes + size > slack) ShrinkTo(bytes - std::min(bytes, size));
  }

  std::mutex mutex;
  std::vector<Block> blocks;
  size_t bytes = 0;
  size_t slack = 0;
  std::array<size_t, tuning::kMostPooledBlocks> freed_sizes = {};
  size_t freed = 0;
};

// Never destroyed, since arrays may be freed while the process exits.
Pool& ThePool() {
  static Pool* const pool = [] {
    const auto unlock = [] { ThePool().mutex.unlock(); };
    pthread_atfork([] { ThePool().mutex.lock(); }, unlock, unlock);
    return new Pool;
  }();
  return *pool;
}

}  // namespace

void Block::Advise(int advice) const {
  const size_t skipped = -reinterpret_cast<uintptr_t>(start) & (kPageBytes - 1);
  madvise(start + skipped, (size - skipped) / kPageBytes * kPageBytes, advice);
}

Block TakeFromPool(size_t size, bool may_be_used) {
  Pool& pool = ThePool();
  const std::scoped_lock lock(pool.mutex);
  // The array may live long, so it does not get a much larger block. The newest block is the most
  // likely to be in the cache.
  const auto found = std::find_if(
      pool.blocks.rbegin(), pool.blocks.rend(),
      [size](const Block& block) { return block.size >= size && block.size <= size + (size / 4); });
  if (!may_be_used || found == pool.blocks.rend()) {
    pool.MakeRoomFor(size);
    return {};
  }
  const Block block = *found;
  pool.blocks.erase(std::next(found).base());
  pool.bytes -= block.size;
  ++tally.pool_hits;
  return block;
}

void GiveToPool(Block block) {
  if (block.size > PoolLimit()) return std::free(block.start);
  if (block.size >= tuning::kReclaimableBytes) block.Advise(MADV_FREE);
  Pool& pool = ThePool();
  const std::scoped_lock lock(pool.mutex);
  pool.ShrinkTo(PoolLimit() - block.size, tuning::kMostPooledBlocks - 1);
  pool.blocks.push_back(block);
  pool.bytes += block.size;
}

void ReleasePool() {
  const std::scoped_lock lock(ThePool().mutex);
  ThePool().ShrinkTo(0);
  ThePool().slack = 0;
  ThePool().freed_sizes = {};
}

size_t PooledBytes() {
  const std::scoped_lock lock(ThePool().mutex);
  return ThePool().bytes;
}

size_t PoolLimit() {
  static const size_t limit =
      std::min(tuning::kMostPooledBytes,
               static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * kPageBytes / tuning::kMemoryOverPool);
  return limit;
}

}  // namespace stillframe::runtime
