#include "frame_eval/tiering/sampler.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <map>
#include <mutex>
#include <vector>

#include "frame_eval/cpython/frame.h"
#include "frame_eval/tiering/budget.h"
#include "frame_eval/tiering/process.h"
#include "frame_eval/tiering/profile_store.h"
#include "runtime/platform/helper_thread.h"
#include "runtime/tuning.h"

namespace stillframe {

class Sampler {
 public:
  static Sampler& Instance() {
    static auto* const instance = new Sampler;
    return *instance;
  }

  void Start(bool (*handler)(std::span<const Sample>)) {
    handler_ = handler;
    if (!is_wanted_.exchange(true)) {
      threads_.clear();
      counted_until_ = Clock::now();
      Wake(tuning::kShortestSampleInterval);
    }
    Resume();
  }

  void Resume() {
    if (!is_wanted_ || !MayStartThreads() || thread_.is_started()) return;
    interpreter_ = PyInterpreterState_Get();
    // New threads go to the head of the list.
    main_ = PyThreadState_Get();
    while (PyThreadState* older = PyThreadState_Next(main_)) main_ = older;
    ActivityScope::main_thread_ = main_;
    pthread_getcpuclockid(main_->thread_id, &main_clock_);
    thread_.Start("stillframe-tick", [this] { Run(); });
  }

  // It takes no lock if the thread has been stopped, since another may be forking by now.
  void Stop() {
    if (!thread_.is_started()) return;
    thread_.MoveToThisProcessor();
    {
      const std::scoped_lock lock(mutex_);
      stops_ = true;
      changed_.notify_one();
    }
    thread_.Join();
    stops_ = false;
  }

  // Regions of this thread may be running, so the count of those can only err on the low side.
  void ResetInChild(Time silent_until) {
    silent_until_ = silent_until;
    if (ActivityScope::main_thread_ != PyThreadState_Get())
      ActivityScope::activity_of_main_ = ActivityScope::kInterpreter;
    ActivityScope::delicate_regions_ = 0;
    threads_.clear();
    interval_ = tuning::kShortestSampleInterval;
  }

  // Shortens the interval, and the present wait too if that is much longer.
  void Hasten(Duration interval) {
    const Duration before = interval_;
    interval_ = std::min(before, interval);
    if (before > 2 * interval) Wake(interval);
  }

  void Wake(Duration delay) {
    const std::scoped_lock lock(mutex_);
    interval_ =
        std::min(interval_.load(), std::max<Duration>(delay, tuning::kShortestSampleInterval));
    next_ = std::min(next_, Clock::now() + delay);
    changed_.notify_one();
  }

  Duration TakeTimeOf(ActivityScope::Activity activity) {
    return Duration(unbooked_[activity].exchange(0));
  }

  bool is_wanted() const { return is_wanted_; }
  bool has_asked() const { return has_asked_; }

 private:
  struct ThreadClocks {
    clockid_t clock;
    Duration processor;
    Time at;
  };

  void Run() {
    std::unique_lock lock(mutex_);
    next_ = std::max(Clock::now() + interval_.load(), silent_until_);
    while (!stops_) {
      if (!is_wanted_) {
        changed_.wait(lock);
      } else if (Clock::now() < next_) {
        changed_.wait_until(lock, next_);
      } else {
        next_ = Time::max();
        lock.unlock();
        Tick();
        WriteProfiles();
        lock.lock();
        next_ = std::min(next_, Clock::now() + std::max(interval_.load(), least_interval_.load()));
      }
    }
  }

  void Tick() {
    const Time now = Clock::now();
    const Time last = std::exchange(ticked_at_, now);
    const ActivityScope::Activity activity = ActivityScope::activity_of_main_;
    const bool is_main_silent = has_asked_ || activity != ActivityScope::kInterpreter;
    bool is_busy = !has_asked_ || activity != ActivityScope::kInterpreter;
    if (activity != ActivityScope::kInterpreter) {
      unbooked_[activity] += (now - std::max(last, counted_until_.exchange(now))).count();
      ActivityScope::has_unbooked_time_ = true;
    } else if (!has_asked_ || IsAnsweredDuringAlert()) {
      // An alert is repeated, since it is lost if the main thread takes the GIL just as it comes.
      Ask();
    }
    if (is_main_silent && MayOthersBeRunning()) {
      const bool is_delicate = ActivityScope::delicate_regions_ > 0;
      if (is_delicate && activity == ActivityScope::kInterpreter)
        unvisited_ += (now - last).count();
      is_busy |= is_delicate || Visit();
    }
    const Duration longest = is_busy ? longest_interval_.load() : tuning::kIdleSampleInterval;
    interval_ = std::min(interval_.load() * 9 / 8, longest);
  }

  // A visit stops the program for a while, so a thread that only sleeps, such as tqdm's, must not
  // cause one.
  bool MayOthersBeRunning() {
    const PyThreadState* newest = PyInterpreterState_ThreadHead(interpreter_);
    if (newest == main_) return false;
    const std::scoped_lock lock(mutex_);
    return newest != newest_ || std::ranges::any_of(others_, [](const ThreadClocks& other) {
             const Duration used = ProcessorTime(other.clock) - other.processor;
             return used < Duration() || used > tuning::kShortestSampleInterval;
           });
  }

  // Asking is slow after a sleep, so the delay of the answer counts only from the end of that.
  void Ask() {
    asked_at_ = Time::max();
    do {
      has_asked_ = true;
      if (!cpython::AskMainThread(interpreter_, Answer)) {
        has_asked_ = false;
        return;
      }
    } while (IsAnsweredDuringAlert());
    used_when_asked_ = ProcessorTime(main_clock_);
    asked_at_ = Clock::now();
  }

  // Alerts the main thread. If its answer comes before the alert, it has to be asked again.
  bool IsAnsweredDuringAlert() const { return cpython::AlertMainThread(main_) && !has_asked_; }

  // On a busy machine the thread may have been off its processor, and is then slow to start again.
  // Neither must look like a call of a library.
  bool IsAnswerLate() const {
    const Time now = Clock::now();
    const Time asked_at = asked_at_;
    if (now - tuning::kDelayOfLibrary <= asked_at) return false;
    const Duration used = ProcessorTime() - used_when_asked_.load();
    const bool has_waited = now - asked_at - used > tuning::kDelayOfLibrary / 10;
    return used > tuning::kDelayOfLibrary + (has_waited ? tuning::kTimeToWakeThread : Duration());
  }

  static int Answer(void* /*unused*/) {
    Sampler& self = Instance();
    const bool is_late = self.IsAnswerLate();
    self.has_asked_ = false;
    if (!MayStartThreads()) return 0;
    self.Hasten(self.longest_interval_);
    self.TakeSamples(PyThreadState_Get(), is_late, {});
    return 0;
  }

  // A thread that is in a library has either released the GIL, or is slow to hand it over.
  bool Visit() {
    const Time start = Clock::now();
    const bool is_held = cpython::AskForGil(interpreter_);
    const PyGILState_STATE state = PyGILState_Ensure();
    const Duration wait = Clock::now() - start;
    const bool is_in_library = !is_held || wait > tuning::kShortestSampleInterval;
    // The thread that has handed it over must be woken in turn.
    const Duration waking = 2 * std::min<Duration>(wait, tuning::kTimeToWakeThread);
    const bool has_found = MayStartThreads() && TakeSamples(nullptr, is_in_library, waking);
    PyGILState_Release(state);
    return has_found;
  }

  // Returns the processor time of the thread since its last sample, or zero if it has mostly slept.
  Duration TimeSinceLastSample(const PyThreadState* thread, Time now,
                               std::map<uint64_t, ThreadClocks>& clocks) {
    clockid_t clock = 0;
    if (pthread_getcpuclockid(thread->thread_id, &clock) != 0) return {};
    const Duration processor = ProcessorTime(clock);
    clocks[thread->id] = {clock, processor, now};
    const auto last = threads_.find(thread->id);
    if (last == threads_.end()) return {};
    const Duration passed =
        now -
        (thread == main_ ? std::max(last->second.at, counted_until_.load()) : last->second.at);
    const Duration time = std::min(processor - last->second.processor, passed);
    return 10 * time < passed ? Duration() : time;
  }

  // `answering` is the main thread if it takes the samples, and null otherwise. `waking` is about
  // what the program has lost in handing over the GIL. Returns whether any thread has been running.
  bool TakeSamples(const PyThreadState* answering, bool is_in_library, Duration waking) {
    if (!is_wanted_ || std::exchange(is_taking_samples_, true)) return false;
    const Time now = Clock::now();
    const bool collects = PyGC_Disable() != 0;  // No finaliser may run meanwhile.
    std::vector<Sample> samples;
    try {
      samples = ReadClocks(answering, now);
      // With several threads at work, a delay says only that they are competing for the GIL.
      if (samples.size() == 1) samples[0].is_in_library = is_in_library;
      Duration unvisited(answering == nullptr ? unvisited_.exchange(0) : 0);
      for (Sample& sample : samples) {
        sample.in_delicate_regions = std::min(sample.time, unvisited);
        unvisited -= sample.in_delicate_regions;
      }
      is_wanted_ = handler_(samples);
    } catch (const std::bad_alloc&) {
      DropError();
    }
    if (collects) PyGC_Enable();
    is_taking_samples_ = false;
    // A single slow sample, as when a long function is decoded, should not stop the sampling.
    usual_time_ =
        std::min(Clock::now() - now + waking, usual_time_ * 5 / 4 + std::chrono::microseconds(2));
    Spend(usual_time_);
    const bool is_frugal = IsBudgetLow() || HasOnlyFailed();
    longest_interval_ = IsBudgetExhausted() ? tuning::kIdleSampleInterval
                        : is_frugal         ? tuning::kFrugalSampleInterval
                                            : tuning::kLongestSampleInterval;
    const int factor = is_frugal ? tuning::kFrugalIntervalPerSampleTime
                       : Budget() > tuning::kBudgetForQuickSamples
                           ? tuning::kQuickIntervalPerSampleTime
                           : tuning::kIntervalPerSampleTime;
    least_interval_ = spares_no_effort ? Duration() : usual_time_ * factor;
    return !samples.empty();
  }

  // Returns a sample for each thread that has been running.
  std::vector<Sample> ReadClocks(const PyThreadState* answering, Time now) {
    const cpython::LockedThreads locked;
    std::vector<PyThreadState*> threads = locked.List();
    // The state that the sampler has for a visit lasts no longer than that.
    if (answering == nullptr) std::erase(threads, PyThreadState_Get());
    std::vector<Sample> samples;
    if (threads.empty()) return samples;
    std::map<uint64_t, ThreadClocks> clocks;
    const std::scoped_lock lock(mutex_);
    newest_ = threads.front();
    others_.clear();
    for (PyThreadState* thread : threads) {
      if (thread == main_ && answering == nullptr) {
        clocks.insert(threads_.extract(thread->id));
      } else if (cpython::FramesOf(thread, 1).empty()) {
        newest_ = nullptr;  // This thread is only starting, so it needs a visit later.
      } else {
        if (const Duration time = TimeSinceLastSample(thread, now, clocks); time > Duration())
          samples.push_back({thread, time, false, thread == main_});
        if (thread != main_ && clocks.contains(thread->id)) others_.push_back(clocks[thread->id]);
      }
    }
    threads_ = std::move(clocks);
    return samples;
  }

  // The GIL guards these.
  bool (*handler_)(std::span<const Sample>) = nullptr;
  runtime::HelperThread thread_;
  std::map<uint64_t, ThreadClocks> threads_;
  bool is_taking_samples_ = false;
  Duration usual_time_ = {};
  // These change only while the thread is not running.
  PyInterpreterState* interpreter_ = nullptr;
  PyThreadState* main_ = nullptr;
  clockid_t main_clock_ = 0;
  Time silent_until_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool stops_ = false;
  Time next_;
  // The Python threads at the last sample. The first is only compared, since it may have ended.
  const PyThreadState* newest_ = nullptr;
  std::vector<ThreadClocks> others_;

  Time ticked_at_;
  std::atomic<bool> is_wanted_ = false;
  std::atomic<bool> has_asked_ = false;
  std::atomic<Time> asked_at_;
  std::atomic<Duration> used_when_asked_;  // The main thread's processor time.
  std::atomic<Time> counted_until_;        // The main thread's time before then has been counted.
  std::atomic<Duration> interval_ = Duration(tuning::kShortestSampleInterval);
  std::atomic<Duration> longest_interval_ = Duration(tuning::kLongestSampleInterval);
  std::atomic<Duration> least_interval_ = Duration();
  std::array<std::atomic<Duration::rep>, 3> unbooked_ = {};
  std::atomic<Duration::rep> unvisited_ = 0;  // The time of other threads' delicate regions.
};

void StartSampling(bool (*handler)(std::span<const Sample>)) { Sampler::Instance().Start(handler); }
bool IsSampling() { return Sampler::Instance().is_wanted(); }
void SampleSoon() { Sampler::Instance().Hasten(tuning::kShortestSampleInterval); }
void SampleNow() { Sampler::Instance().Wake({}); }
bool IsSampleDue() { return Sampler::Instance().has_asked(); }
void StopSampler() { Sampler::Instance().Stop(); }
void ResumeSampler() { Sampler::Instance().Resume(); }
void ResetSamplerInChild(Time silent_until) { Sampler::Instance().ResetInChild(silent_until); }

void ActivityScope::Book() {
  has_unbooked_time_ = false;
  account_->compiled += Sampler::Instance().TakeTimeOf(kCompiled);
  account_->in_libraries += Sampler::Instance().TakeTimeOf(kLibrary);
}

}  // namespace stillframe
