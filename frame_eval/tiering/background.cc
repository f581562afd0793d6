#include "frame_eval/tiering/background.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <climits>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "frame_eval/tiering/budget.h"
#include "frame_eval/tiering/process.h"
#include "frame_eval/tiering/sampler.h"
#include "runtime/platform/cpu_count.h"
#include "runtime/platform/helper_thread.h"
#include "runtime/platform/idle_time.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

// Whether every thread that wants a processor mostly has one, the caller included. That is the
// usual case, and is far quicker to see than idle time is. One look is not enough, since threads
// such as the sampler wake for a moment. In a small container on a busy host it errs towards no.
bool HasProcessorToItself() {
  const int processors = runtime::AvailableCpus();
  int with_room = 0;
  int without = 0;
  while (std::max(with_room, without) < tuning::kLooksAtRunnableThreads) {
    std::this_thread::sleep_for(tuning::kTimeBetweenLooksAtThreads);
    ++(runtime::RunnableThreads().value_or(INT_MAX) <= processors ? with_room : without);
  }
  return with_room > without;
}

class JobQueue {
 public:
  explicit JobQueue(Priority priority) : priority_(priority) {}

  void Add(std::shared_ptr<BackgroundJob> job, bool is_crowded) {
    const std::scoped_lock lock(mutex_);
    if (jobs_.empty()) was_crowded_ = is_crowded;
    jobs_.push_back(std::move(job));
    changed_.notify_one();
  }

  bool is_working() const { return is_working_; }

  bool IsWaitingForProcessor(const BackgroundJob& job) {
    const std::scoped_lock lock(mutex_);
    return lacks_processor_ &&
           std::ranges::count(jobs_, &job, &std::shared_ptr<BackgroundJob>::get) != 0;
  }

  // If the thread cannot be started, the jobs wait, and their code stays in CPython meanwhile.
  bool Resume() {
    if (!MayStartThreads()) return false;
    if (thread_.is_started() || jobs_.empty()) return true;
    thread_.Start("stillframe-llvm", [this] { Serve(); });
    return thread_.is_started();
  }

  // A job that gets clearly less than a whole processor is sharing one with the program. On a
  // virtual machine it may be sharing with another guest, and then a program with one thread still
  // has its own.
  void ChargeForSharing() {
    clockid_t clock = 0;
    if (!thread_.is_started() || pthread_getcpuclockid(thread_.handle(), &clock) != 0) return;
    const Time now = Clock::now();
    const Duration used = ProcessorTime(clock);
    const Duration passed = now - std::exchange(charged_at_, now);
    const Duration more = used - std::exchange(charged_for_, used);
    const Duration in_all = ProcessorTime(CLOCK_PROCESS_CPUTIME_ID);
    const Duration of_program = in_all - std::exchange(used_by_process_, in_all) - more;
    const bool is_unhindered = 8 * std::chrono::abs(of_program - passed) < passed;
    if (std::exchange(was_working_, is_working_) && is_working_ && !is_unhindered &&
        more > Duration() && 3 * more < 2 * passed)
      Spend(more);
  }

  // It takes no lock if the thread has been stopped, since another may be forking by now.
  void AskToStop() {
    if (!thread_.is_started()) return;
    const std::scoped_lock lock(mutex_);
    stops_ = true;
    changed_.notify_one();
  }

  void Join() {
    thread_.Join();
    stops_ = false;
    seen_free_at_ = {};
  }

 private:
  void Serve() {
    while (const std::shared_ptr<BackgroundJob> job = Take()) {
      is_working_ = true;
      job->Run();
      is_working_ = false;
      SampleNow();
    }
  }

  std::shared_ptr<BackgroundJob> Take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stops_ || !jobs_.empty(); });
    if (priority_ == Priority::kIdle) WaitForFreeProcessor(lock);
    if (stops_) return nullptr;
    lacks_processor_ = false;
    std::shared_ptr<BackgroundJob> job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  void WaitForFreeProcessor(std::unique_lock<std::mutex>& lock) {
    const auto unlocked = [&](auto look) {
      lock.unlock();
      decltype(look()) found = {};
      runtime::WithOwnDescriptors([&] { found = look(); });
      lock.lock();
      return found;
    };
    const auto idle_time = [&] {
      return unlocked([] { return std::optional<Duration>(runtime::IdleTime()); });
    };
    const auto was_free = [&] {
      return Clock::now() - seen_free_at_ <= tuning::kLongestLookForFreeProcessor;
    };
    // The threads of BLAS fall asleep during a capture, and so would be missed by a quick look.
    if (stops_ || was_free() || (!was_crowded_ && unlocked(HasProcessorToItself))) return;
    lacks_processor_ = true;
    Duration window = tuning::kShortestLookForFreeProcessor;
    while (!stops_ && !was_free()) {
      const Time start = Clock::now();
      const std::optional<Duration> before = idle_time();
      if (!before.has_value() || changed_.wait_for(lock, window, [this] { return stops_; })) return;
      if (Ratio(idle_time().value_or(*before) - *before, Clock::now() - start) >=
          tuning::kIdleShareOfFreeProcessor)
        seen_free_at_ = Clock::now();
      window = std::min<Duration>(2 * window, tuning::kLongestLookForFreeProcessor);
    }
  }

  Priority priority_;
  Time seen_free_at_;
  runtime::HelperThread thread_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<BackgroundJob>> jobs_;
  bool stops_ = false;
  bool lacks_processor_ = false;
  bool was_crowded_ = false;  // The program left no processor free before the first job came.
  std::atomic<bool> is_working_ = false;
  // These four are from the last call of `ChargeForSharing`.
  bool was_working_ = false;
  Time charged_at_;
  Duration charged_for_ = {};
  Duration used_by_process_ = {};
};

std::array<JobQueue, 2>& Queues() {
  static auto* const queues =
      new std::array<JobQueue, 2>{JobQueue(Priority::kUsual), JobQueue(Priority::kIdle)};
  return *queues;
}

// How busy the process was between the last two samples. The GIL guards it.
struct {
  Time at;
  Duration used = {};
  bool is_crowded = false;
} load;

// The system adds up the times of other running threads only every few milliseconds.
void MeasureLoad() {
  const Time now = Clock::now();
  if (now - load.at < tuning::kLongestSampleInterval) return;
  const Duration used = ProcessorTime(CLOCK_PROCESS_CPUTIME_ID);
  static const int processors = runtime::AvailableCpus();
  load = {
      now, used,
      std::ranges::none_of(Queues(), &JobQueue::is_working) &&
          Ratio(used - load.used, now - load.at) > processors - tuning::kIdleShareOfFreeProcessor};
}

}  // namespace

void RunInBackground(std::shared_ptr<BackgroundJob> job, Priority priority) {
  Queues()[spares_no_effort ? 0 : static_cast<int>(priority)].Add(std::move(job), load.is_crowded);
  ResumeBackground();
}

bool ResumeBackground() {
  bool has_worked = true;
  for (JobQueue& queue : Queues()) has_worked &= queue.Resume();
  return has_worked;
}

void ChargeForBackground() {
  MeasureLoad();
  for (JobQueue& queue : Queues()) queue.ChargeForSharing();
}

bool IsWaitingForProcessor(const BackgroundJob& job) {
  return Queues()[static_cast<int>(Priority::kIdle)].IsWaitingForProcessor(job);
}

Duration WaitFor(const BackgroundJob& job, Duration most) {
  const Time start = Clock::now();
  while (!job.is_done() && Clock::now() - start < most)
    std::this_thread::sleep_for(tuning::kTimeBetweenReadings);
  return Clock::now() - start;
}

void StopBackground() {
  for (JobQueue& queue : Queues()) queue.AskToStop();
  for (JobQueue& queue : Queues()) queue.Join();
}

}  // namespace stillframe
