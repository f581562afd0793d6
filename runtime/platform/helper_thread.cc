#include "runtime/platform/helper_thread.h"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <exception>

#include "runtime/platform/headroom.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {

bool HelperThread::Start(const char* name, std::function<void()> work) {
  if (!HasHeadroom(tuning::kHeadroomForThread)) return false;
  // A thread inherits its creator's mask.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &previous);
  try {
    thread_.emplace([this, name, work = std::move(work)] {
      // Naming another thread would go through /proc, which slows every fork.
      pthread_setname_np(pthread_self(), name);
      id_ = static_cast<pid_t>(syscall(SYS_gettid));
      work();
    });
  } catch (const std::exception&) {
    thread_.reset();
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return is_started();
}

void HelperThread::MoveToThisProcessor() {
  cpu_set_t here = {};
  CPU_SET(sched_getcpu(), &here);
  pthread_setaffinity_np(handle(), sizeof here, &here);
}

void HelperThread::Join() {
  if (!thread_.has_value()) return;
  thread_->join();
  thread_.reset();
  // The kernel wakes the joining thread a moment before it removes the other from the process.
  while (syscall(SYS_tgkill, getpid(), id_, 0) == 0) std::this_thread::yield();
}

}  // namespace stillframe::runtime
