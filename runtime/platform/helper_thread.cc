#include "runtime/platform/helper_thread.h"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <exception>
#include <future>

#include "runtime/platform/headroom.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

thread_local bool is_helper = false;

}  // namespace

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
      is_helper = true;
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

// A thread cannot go back to the process's table, so the work gets a thread of its own.
void WithOwnDescriptors(const std::function<void()>& work) {
  if (!is_helper) return work();
  // Old C libraries lack the names `SYS_close_range` and `CLOSE_RANGE_UNSHARE`. Before Linux 5.9
  // the call fails, and the table stays shared.
  constexpr int kCloseRange = 436;
  constexpr unsigned kUnshare = 2;
  std::packaged_task<void()> task(work);
  HelperThread thread;
  const bool has_started = thread.Start("stillframe-file", [&] {
    syscall(kCloseRange, 0U, ~0U, kUnshare);
    task();
  });
  has_started ? thread.Join() : task();
  task.get_future().get();
}

}  // namespace stillframe::runtime
