#include "runtime/call_context.h"

#include "runtime/threads/thread_pool.h"

namespace stillframe::runtime {

int CallContext::threads() const {
  return strategy.threads != 0 ? strategy.threads : ThreadCount();
}

void CallContext::NoteWorkOfLibrary(int64_t work) {
  constexpr int64_t kWorkForThreads = 500'000;
  keeps_to_one_thread = true;
  if (work < kWorkForThreads) return;
  NoteWork(work);
  RestThreads();
}

Batch& CallContext::batch() {
  if (batch_ == nullptr) batch_ = std::make_unique<Batch>();
  return *batch_;
}

bool CallContext::RunBatch() {
  NoteWork(batch_->work());
  bool accepted = true;
  batch_->Run(threads(),
              [&](int64_t site, uint32_t errors) { accepted &= NoteFpErrors(site, errors); });
  return accepted;
}

Buffer* CallContext::AllocateBytes(size_t bytes, bool zeroed) {
  return buffers.AllocateBytes(bytes, zeroed, strategy.reuses_buffers, [this] { Flush(); });
}

}  // namespace stillframe::runtime
