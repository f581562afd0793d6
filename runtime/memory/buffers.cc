#include "runtime/memory/buffers.h"

#include <algorithm>
#include <cstring>

#include "runtime/memory/allocator.h"
#include "runtime/memory/pool.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

void Free(Buffer* buffer) {
  FreeData(buffer->data);
  BufferSet::Detach(buffer);
}

}  // namespace

BufferSet::~BufferSet() {
  for (Buffer* buffer : buffers_) Destroy(buffer);
  for (Buffer* buffer : reserved_) Destroy(buffer);
}

void BufferSet::Destroy(Buffer* buffer) {
  if (buffer->data != nullptr) FreeData(buffer->data);
  if (buffer != &first_) delete buffer;
}

Buffer* BufferSet::AllocateBytes(size_t bytes, bool zeroed, bool reuses,
                                 absl::FunctionRef<void()> flush_batch) {
  if (buffers_.size() == 1 && buffers_[0]->references == 0 && buffers_[0]->data == nullptr)
    return Fill(buffers_[0], bytes, zeroed, reuses);
  Buffer* buffer =
      !reuses || (zeroed && bytes >= tuning::kLazyZeroBytes) ? nullptr : FindIdle(bytes);
  if (buffer != nullptr) {
    if (zeroed) {
      flush_batch();
      std::memset(buffer->data, 0, bytes);
    }
    buffer->references = 1;
    return buffer;
  }
  const auto is_dead = [](const Buffer* any) {
    return any->references == 0 && any->data != nullptr;
  };
  if (std::ranges::any_of(buffers_, is_dead)) flush_batch();
  if (bytes >= tuning::kLargeBufferBytes || !reuses) FreeIdle();
  const auto idle = std::ranges::find(buffers_, 0, &Buffer::references);
  buffer = idle != buffers_.end() ? *idle : buffers_.emplace_back(new Buffer);
  Free(buffer);
  return Fill(buffer, bytes, zeroed, reuses);
}

Buffer* BufferSet::Fill(Buffer* buffer, size_t bytes, bool zeroed, bool reuses) {
  has_used_pool_ |= reuses && bytes >= tuning::kLeastPooledBytes;
  buffer->owner = nullptr;
  buffer->data = static_cast<char*>(AllocateData(bytes, zeroed, reuses));
  if (buffer->data == nullptr) return nullptr;
  buffer->start = buffer->data;
  buffer->bytes = buffer->capacity = bytes;
  buffer->references = 1;
  return buffer;
}

Buffer* BufferSet::Reserve(Buffer*& buffer, size_t bytes) {
  if (buffer == nullptr) buffer = reserved_.emplace_back(new Buffer{.is_reserved = true});
  return Fill(buffer, bytes, /*zeroed=*/false, /*reuses=*/true);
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
  bool is_found = false;
  ForEachOwnerInUse([&](const void* any) { is_found |= any == owner; });
  return is_found;
}

void BufferSet::ForEachOwnerInUse(absl::FunctionRef<void(void*)> visit) const {
  for (const absl::Span<Buffer* const> all :
       {absl::MakeConstSpan(buffers_), absl::MakeConstSpan(reserved_)}) {
    for (const Buffer* buffer : all) {
      if (buffer->owner != nullptr && buffer->references > 0) visit(buffer->owner);
    }
  }
}

void BufferSet::SetAside(Buffer* buffer) {
  if (buffer->owner == nullptr)
    buffers_.erase(std::find(buffers_.rbegin(), buffers_.rend(), buffer).base() - 1);
}

void BufferSet::TakeBack(Buffer* buffer, absl::FunctionRef<void()> flush_batch) {
  if (std::ranges::count(buffers_, buffer) == 0) buffers_.push_back(buffer);
  if (buffers_.size() < count_to_trim_at_) return;
  flush_batch();
  const auto drop = [this](Buffer* any) {
    if (any->references != 0 || any == &first_) return false;
    Destroy(any);
    return true;
  };
  buffers_.erase(std::remove_if(buffers_.begin(), buffers_.end(), drop), buffers_.end());
  count_to_trim_at_ = buffers_.size() + tuning::kBuffersBetweenTrims;
}

void BufferSet::Detach(Buffer* buffer) {
  buffer->data = nullptr;
  buffer->capacity = 0;
}

// A buffer of exactly the right size is preferred, since it is likely to have the right shape too.
Buffer* BufferSet::FindIdle(size_t bytes) {
  Buffer* fitting = nullptr;
  for (Buffer* buffer : buffers_) {
    if (buffer->references != 0 || buffer->data == nullptr) continue;
    if (buffer->capacity == bytes) return buffer;
    if (fitting == nullptr && buffer->Fits(bytes)) fitting = buffer;
  }
  return fitting;
}

void BufferSet::FreeLargeIdle() {
  for (Buffer* buffer : buffers_) {
    if (buffer->references == 0 && buffer->capacity >= tuning::kLeastFreedBytes) Free(buffer);
  }
}

void BufferSet::FreeIdle() {
  for (Buffer* buffer : buffers_) {
    if (buffer->references == 0) Free(buffer);
  }
}

}  // namespace stillframe::runtime
