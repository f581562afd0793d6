#include "runtime/memory/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "runtime/memory/pool.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

// This is stored just below the aligned data.
struct Header {
  Block block;
  size_t bytes;
  bool is_pooled;
};

constexpr size_t kOverhead = sizeof(Header) + kDataAlignment;

thread_local int64_t allocation_count = 0;

Header& HeaderOf(void* data) { return static_cast<Header*>(data)[-1]; }

}  // namespace

void* AllocateData(size_t bytes, bool zeroed, bool is_pooled) {
  if (bytes > PTRDIFF_MAX - kOverhead) return nullptr;
  is_pooled = is_pooled && bytes >= tuning::kLeastPooledBytes;
  const size_t size = bytes + kOverhead;
  Block block = is_pooled ? TakeFromPool(size, !zeroed || bytes < tuning::kLazyZeroBytes) : Block{};
  if (block.start == nullptr) {
    block = {static_cast<char*>(zeroed ? std::calloc(size, 1) : std::malloc(size)), size};
    if (block.start == nullptr) return nullptr;
    if (bytes >= tuning::kHugePageThreshold) block.Advise(MADV_HUGEPAGE);
  } else if (zeroed) {
    std::memset(block.start, 0, size);
  }
  char* data = block.start + sizeof(Header);
  data += -reinterpret_cast<uintptr_t>(data) & (kDataAlignment - 1);
  HeaderOf(data) = {block, bytes, is_pooled};
  ++allocation_count;
  return data;
}

void* ResizeData(void* data, size_t bytes) {
  void* resized = AllocateData(bytes, /*zeroed=*/false);
  if (resized == nullptr || data == nullptr) return resized;
  std::memcpy(resized, data, std::min(bytes, HeaderOf(data).bytes));
  FreeData(data);
  return resized;
}

void FreeData(void* data) {
  if (data == nullptr) return;
  const Header& header = HeaderOf(data);
  header.is_pooled ? GiveToPool(header.block) : std::free(header.block.start);
}

int64_t DataAllocationCount() { return allocation_count; }

}  // namespace stillframe::runtime
