// Starts and ends a thread of ours in such a way that the program does not notice it.
//
// The thread takes no signals, so those reach the program's own threads. Once it has been joined,
// the system no longer counts it, which matters because `os.fork` warns if there are other threads.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <thread>

namespace stillframe::runtime {

// It must be joined before it is destroyed.
class HelperThread {
 public:
  bool is_started() const { return thread_.has_value(); }
  pthread_t handle() { return thread_.has_value() ? thread_->native_handle() : pthread_t(); }

  // Returns false if there is no room for another thread. The object must then stay where it is.
  bool Start(const char* name, std::function<void()> work);
  // For a thread that is about to be joined, and might otherwise queue behind a busy one while the
  // caller's processor is idle. Its work must not be able to return yet, since glibc applies the
  // affinity of a thread that has ended to the caller.
  void MoveToThisProcessor();
  // Waits for the work to return, if the thread was started.
  void Join();

 private:
  std::optional<std::thread> thread_;
  pid_t id_ = 0;
};

// Runs work that opens files, and closes them again. On a helper thread the files get a table of
// descriptors of their own. Otherwise they would take numbers that the program expects to be free,
// and the program could close or replace them, so that we would write to a file of its own.
void WithOwnDescriptors(const std::function<void()>& work);

}  // namespace stillframe::runtime
