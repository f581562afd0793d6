#include "runtime/platform/helper_thread.h"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <exception>

#include "runtime/platform/headroom.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {

bool HelperThread::Start(const char* name, std::function<void()> work) {
  if (!HasHeadroom(tuning::kHeadroomForThread)) return false;
  // A thread inherits its creator's mask and name. Naming it afterwards would go through /proc,
  // which slows every fork.
  std::array<char, 16> own_name = {};
  pthread_getname_np(pthread_self(), own_name.data(), own_name.size());
  pthread_setname_np(pthread_self(), name);
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &previous);
  try {
    thread_.emplace([this, work = std::move(work)] {
      id_ = static_cast<pid_t>(syscall(SYS_gettid));
      work();
    });
  } catch (const std::exception&) {
    thread_.reset();
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_setname_np(pthread_self(), own_name.data());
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
