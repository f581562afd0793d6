// Runs LLVM on threads of our own, while the program goes on.
//
// One thread is for code that is likely to gain. The other begins a job only while a processor is
// free, so that a program which keeps them all busy loses nothing to a doubtful compilation. A low
// priority would not do instead: `fork` waits for the job, and the priority cannot be raised again.
// Each thread starts when it is first needed. Nothing waits for them at exit.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "frame_eval/tiering/clock.h"

namespace stillframe {

// It must hold no Python object, since it may be destroyed without the GIL.
class BackgroundJob {
 public:
  virtual ~BackgroundJob() = default;

  bool is_done() const { return is_done_.load(std::memory_order_acquire); }
  void Run() {
    Work();
    is_done_.store(true, std::memory_order_release);
  }

 private:
  virtual void Work() = 0;

  std::atomic<bool> is_done_ = false;
};

enum class Priority : uint8_t { kUsual, kIdle };

// These three need the GIL. The second starts the threads that have jobs waiting, and returns
// whether that has worked. The third takes from the budget the time that jobs have taken from the
// program since it was last called.
void RunInBackground(std::shared_ptr<BackgroundJob> job, Priority priority);
bool ResumeBackground();
// It is called for each sample, and also notes how busy the processors are.
void ChargeForBackground();

// Whether the job has been put off, because all the processors were busy when it was due.
bool IsWaitingForProcessor(const BackgroundJob& job);

// Returns how long it has waited for the job to be done, which is not much longer than `most`.
Duration WaitFor(const BackgroundJob& job, Duration most);

// Waits for the jobs that are running, and ends the threads. The other jobs stay in their queues.
// It must be called without the GIL, while no other thread calls the functions above.
void StopBackground();

}  // namespace stillframe
