#include "runtime/memory/tape.h"

#include <algorithm>
#include <bit>
#include <new>

#include "runtime/call_context.h"

namespace stillframe::runtime {
namespace {

// An estimate of the memory that a buffer takes in addition to its elements.
constexpr int64_t kBytesOfBuffer = sizeof(Buffer) + 160;

}  // namespace

Tape::~Tape() {
  top_ = 0;
  DropHeldAboveTop(/*releases=*/true, [] {});
}

int64_t Tape::Push(const int64_t* slots, int64_t count, int64_t buffers) {
  try {
    if (top_ + count > slots_.size()) slots_.resize(top_ + count + 4096);
    for (int64_t i = 0; i < count; ++i) slots_[top_ + i] = slots[i];
    for (int64_t i = 0; i < buffers; ++i) {
      if (IsBorrowed(slots[i])) continue;
      auto* buffer = std::bit_cast<Buffer*>(slots[i]);
      held_.push_back({top_, buffer});
      BufferSet::Retain(buffer);
      if (buffer->holds++ != 0) continue;
      array_bytes_ += static_cast<int64_t>(buffer->bytes) + kBytesOfBuffer;
      buffers_.SetAside(buffer);
    }
  } catch (const std::bad_alloc&) {
    return -1;
  }
  top_ += count;
  return Bytes() > limit_ ? -1 : 0;
}

void Tape::DropHeldAboveTop(bool releases, absl::FunctionRef<void()> flush_batch) {
  for (; !held_.empty() && held_.back().slot >= top_; held_.pop_back()) {
    Buffer* buffer = held_.back().buffer;
    if (--buffer->holds == 0) {
      array_bytes_ -= static_cast<int64_t>(buffer->bytes) + kBytesOfBuffer;
      buffers_.TakeBack(buffer, flush_batch);
    }
    if (releases) BufferSet::Release(buffer);
  }
}

void Tape::Pop(CallContext& context, int64_t* slots, int64_t count) {
  top_ -= count;
  for (int64_t i = 0; i < count; ++i) slots[i] = slots_[top_ + i];
  DropHeldAboveTop(/*releases=*/false, [&] { context.Flush(); });
}

int64_t Tape::Act(CallContext& context, TapeAction action, int64_t operand) {
  if (action == TapeAction::kLimit) limit_ = operand;
  if (action == TapeAction::kRewind) {
    top_ = operand;
    DropHeldAboveTop(/*releases=*/true, [&] { context.Flush(); });
  }
  return action == TapeAction::kMark ? static_cast<int64_t>(top_) : Bytes();
}

Buffer* ShadowOf(CallContext* context, Buffer* buffer) {
  if (buffer->shadow == nullptr) {
    Buffer* shadow = context->AllocateBytes(buffer->bytes, /*zeroed=*/true);
    if (shadow == nullptr) return nullptr;
    buffer->shadow = shadow;
  }
  BufferSet::Retain(buffer->shadow);
  return buffer->shadow;
}

}  // namespace stillframe::runtime
