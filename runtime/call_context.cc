#include "runtime/call_context.h"

#include "runtime/threads/thread_pool.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {

int CallContext::threads() const {
  return strategy.threads != 0 ? strategy.threads : ThreadCount();
}

void CallContext::NoteWorkOfLibrary(int64_t work) {
  keeps_to_one_thread = true;
  if (work < tuning::kBlasWorkToSleepWorkers) return;
  NoteWork(work);
  PutWorkersToSleep();
}

bool CallContext::NoteFpErrors(int64_t site, uint32_t errors, const StepErrors& step_errors) {
  if ((errors & stopping_errors) != 0) return false;
  errors &= warning_errors;
  if (CheckedKernel* checked = step_errors.kernel();
      checked != nullptr && checked->is_preferred != (errors != 0))
    checked->is_preferred = errors != 0;
  if (errors == 0) return true;
  uint32_t unexplained = errors;
  for (int slot = 0; slot < std::ssize(step_errors.by_slot()); ++slot) {
    const uint32_t own = step_errors.by_slot()[slot] & errors;
    if (own != 0) AddWarning({site, own, slot});
    unexplained &= ~own;
  }
  return NoteFpErrors(site, unexplained);
}

Batch& CallContext::batch() {
  if (batch_ == nullptr) batch_ = std::make_unique<Batch>();
  return *batch_;
}

bool CallContext::RunBatch() {
  NoteWork(batch_->work());
  bool accepted = true;
  batch_->Run(
      threads(), [this](int64_t site, StepErrors& step_errors) { Track(site, step_errors); },
      [&](int64_t site, uint32_t errors, const StepErrors& step_errors) {
        accepted &= NoteFpErrors(site, errors, step_errors);
      });
  return accepted;
}

Buffer* CallContext::AllocateBytes(size_t bytes, bool zeroed) {
  return buffers.AllocateBytes(bytes, zeroed, strategy.reuses_buffers, [this] { Flush(); });
}

}  // namespace stillframe::runtime
