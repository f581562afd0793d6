// Looks at the stacks of the Python threads every few milliseconds, from a thread of our own.
//
// It uses no signal and no timer of the process. The main thread is asked to take the sample
// itself, by a pending call, which costs it a few microseconds. If it does not answer and there are
// other threads, the sampler takes the GIL. Compiled code is not interrupted, and only its time is
// counted. Unless they say otherwise, these functions need the GIL.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "frame_eval/support/python.h"
#include "frame_eval/tiering/clock.h"

namespace stillframe {

struct Sample {
  PyThreadState* thread;
  Duration time;       // The processor time that it stands for.
  bool is_in_library;  // The thread was in C code, and not in the interpreter.
  bool is_of_main;
  // The part of `time` that went to regions which the sampler did not want to disturb.
  Duration in_delicate_regions = {};
};

// The handler is called with the GIL, on any thread, and returns whether samples are still wanted.
void StartSampling(bool (*handler)(std::span<const Sample> samples));
bool IsSampling();
// Has the next few samples taken at short intervals.
void SampleSoon();
// Has one taken at once. It can be called without the GIL.
void SampleNow();
// Whether the main thread has been asked for a sample, and has yet to take it.
bool IsSampleDue();

// These serve process.h. The first must be called without the GIL, and waits for the thread to end.
void StopSampler();
void ResumeSampler();
// The child's first sample is taken no sooner than `silent_until`, unless one is asked for.
void ResetSamplerInChild(Time silent_until);

// Where some code has spent its time.
struct Times {
  Duration compiled = {};
  Duration in_libraries = {};
  Duration in_interpreter = {};

  Duration total() const { return compiled + in_libraries + in_interpreter; }
};

// Tells the sampler that this thread is in a region, or in a library call that the region makes.
class ActivityScope {
 public:
  enum Activity : uint8_t { kInterpreter, kCompiled, kLibrary };

  // `is_delicate` says that the region would have to exit if the sampler asked for the GIL.
  ActivityScope(const PyThreadState* thread, Activity activity, Times& account,
                bool is_delicate = false)
      : account_(thread == main_thread_ ? &account : nullptr), is_delicate_(is_delicate) {
    if (is_delicate) AddDelicateRegions(1);
    if (account_ == nullptr) return;
    outer_ = activity_of_main_.load(std::memory_order_relaxed);
    activity_of_main_.store(activity, std::memory_order_relaxed);
  }
  ActivityScope(const ActivityScope&) = delete;
  ActivityScope& operator=(const ActivityScope&) = delete;
  ~ActivityScope() {
    if (is_delicate_) AddDelicateRegions(-1);
    if (account_ == nullptr) return;
    activity_of_main_.store(outer_, std::memory_order_relaxed);
    if (has_unbooked_time_.load(std::memory_order_relaxed)) Book();
  }

 private:
  friend class Sampler;

  // Only the holder of the GIL changes the count.
  static void AddDelicateRegions(int count) {
    delicate_regions_.store(delicate_regions_.load(std::memory_order_relaxed) + count,
                            std::memory_order_relaxed);
  }
  void Book();

  inline static const PyThreadState* main_thread_ = nullptr;  // It is null until sampling starts.
  inline static std::atomic<Activity> activity_of_main_ = kInterpreter;
  inline static std::atomic<int> delicate_regions_ = 0;
  inline static std::atomic<bool> has_unbooked_time_ = false;

  Times* account_;
  bool is_delicate_;
  Activity outer_ = kInterpreter;
};

}  // namespace stillframe
