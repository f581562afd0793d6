#include "runtime/memory/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace stillframe::runtime {
namespace {

// Stands just below the aligned data.
struct Header {
  void* start;
  size_t bytes;
};

constexpr size_t kOverhead = sizeof(Header) + kDataAlignment;
constexpr size_t kPageBytes = 4096;
// Page faults on a large fresh block cost more than most kernels unless its pages are huge.
constexpr size_t kHugePageThreshold = size_t{4} << 20;

thread_local int64_t allocation_count = 0;

Header& HeaderOf(void* data) { return static_cast<Header*>(data)[-1]; }

char* AlignUp(char* pointer, size_t alignment) {
  return pointer + (-reinterpret_cast<uintptr_t>(pointer) & (alignment - 1));
}

}  // namespace

void* AllocateData(size_t bytes, bool zeroed) {
  if (bytes > PTRDIFF_MAX - kOverhead) return nullptr;
  void* start = zeroed ? std::calloc(bytes + kOverhead, 1) : std::malloc(bytes + kOverhead);
  if (start == nullptr) return nullptr;
  char* data = AlignUp(static_cast<char*>(start) + sizeof(Header), kDataAlignment);
  if (bytes >= kHugePageThreshold) {
    char* page = AlignUp(data, kPageBytes);
    madvise(page, data + bytes - page, MADV_HUGEPAGE);
  }
  HeaderOf(data) = {start, bytes};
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
  if (data != nullptr) std::free(HeaderOf(data).start);
}

int64_t DataAllocationCount() { return allocation_count; }

}  // namespace stillframe::runtime
