#include "runtime/memory/buffers.h"

#include <algorithm>
#include <cstring>

#include "runtime/memory/allocator.h"

namespace stillframe::runtime {
namespace {

// Above this size, idle memory is given back before more is taken, so it never raises the peak.
constexpr size_t kLargeBytes = size_t{256} << 10;
// Above this size, fresh zero pages are cheaper than clearing: many may never be touched.
constexpr size_t kLazyZeroBytes = size_t{32} << 20;

void Free(Buffer* buffer) {
  FreeData(buffer->data);
  BufferSet::Detach(buffer);
}

}  // namespace

BufferSet::~BufferSet() {
  for (Buffer* buffer : buffers_) {
    FreeData(buffer->data);
    if (buffer != &first_) delete buffer;
  }
}

Buffer* BufferSet::Allocate(DType dtype, absl::Span<const int64_t> shape,
                            absl::Span<const int64_t> strides, bool zeroed) {
  // As in NumPy, an empty axis does not excuse the others from fitting.
  int64_t bytes = SizeOf(dtype);
  bool empty = false;
  for (const int64_t extent : shape) {
    empty |= extent == 0;
    if (extent != 0 && __builtin_mul_overflow(bytes, extent, &bytes)) return nullptr;
  }
  Buffer* buffer = AllocateBytes(empty ? 0 : bytes, zeroed);
  if (buffer == nullptr) return nullptr;
  buffer->dtype = dtype;
  buffer->shape.assign(shape.begin(), shape.end());
  buffer->strides.assign(strides.begin(), strides.end());
  return buffer;
}

Buffer* BufferSet::AllocateBytes(size_t bytes, bool zeroed) {
  Buffer* buffer = zeroed && bytes >= kLazyZeroBytes ? nullptr : FindIdle(bytes);
  if (buffer != nullptr) {
    if (zeroed) std::memset(buffer->data, 0, bytes);
    buffer->references = 1;
    return buffer;
  }
  if (bytes >= kLargeBytes) FreeIdle();
  const auto idle = std::ranges::find(buffers_, 0, &Buffer::references);
  buffer = idle != buffers_.end() ? *idle : buffers_.emplace_back(new Buffer);
  Free(buffer);
  buffer->owner = nullptr;
  buffer->data = static_cast<char*>(AllocateData(bytes, zeroed));
  if (buffer->data == nullptr) return nullptr;
  buffer->capacity = bytes;
  buffer->references = 1;
  return buffer;
}

Buffer* BufferSet::Wrap(void* owner) {
  const auto unused = std::ranges::find_if(buffers_, [](const Buffer* buffer) {
    return buffer->references == 0 && buffer->data == nullptr;
  });
  Buffer* buffer = unused != buffers_.end() ? *unused : buffers_.emplace_back(new Buffer);
  buffer->references = 1;
  buffer->owner = owner;
  return buffer;
}

bool BufferSet::IsInUse(const void* owner) const {
  return std::ranges::any_of(buffers_, [owner](const Buffer* buffer) {
    return buffer->owner == owner && buffer->references > 0;
  });
}

void BufferSet::Detach(Buffer* buffer) {
  buffer->data = nullptr;
  buffer->capacity = 0;
}

Buffer* BufferSet::FindIdle(size_t bytes) {
  for (Buffer* buffer : buffers_) {
    // The array may be returned and live long, so it does not get a much larger block.
    const bool fits = buffer->capacity >= bytes && buffer->capacity <= (2 * bytes) + 256;
    if (buffer->references == 0 && buffer->data != nullptr && fits) return buffer;
  }
  return nullptr;
}

void BufferSet::FreeIdle() {
  for (Buffer* buffer : buffers_) {
    if (buffer->references == 0) Free(buffer);
  }
}

}  // namespace stillframe::runtime
