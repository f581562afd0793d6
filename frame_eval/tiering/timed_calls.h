// Applies the comparison of comparison.h to the calls of one function.
//
// Calls are sorted into classes by the size of their arguments, and each class has its own trials.
// So a function can run compiled for large arrays and in CPython for single numbers. During a hold,
// only a few calls read the clock.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "frame_eval/support/python.h"
#include "frame_eval/tiering/timed_run.h"

namespace stillframe {

class CallComparisons {
 public:
  static constexpr int kClassCount = 16;

  struct SizeClass {
    Comparison comparison;
    Side side = Side::kCompiled;  // The side of the calls up to the next one that is timed.
    int countdown = 0;
    int stride = 1;
    // These two say when the first trial of a favoured function is due; it is once both reach 1.
    double share_of_calls = 0;
    double share_of_time = 0;
  };

  // A decorated function is favoured: it runs compiled from its first call. Any other is first
  // timed in CPython, and must also win back the cost of intercepting its calls.
  explicit CallComparisons(bool is_favoured) : is_favoured_(is_favoured) {}

  SizeClass& At(int index);
  // It is null for a class that has had no call.
  const SizeClass* Find(int index) const { return classes_[index].get(); }

 private:
  friend class TimedCall;

  bool is_favoured_;
  std::array<std::unique_ptr<SizeClass>, kClassCount> classes_;
  // The side of a call that is being timed. Calls that begin meanwhile are a part of it.
  std::optional<Side> timed_side_;
};

// Chooses the side for one call, and times the call if that is due.
class TimedCall {
 public:
  TimedCall(CallComparisons& all, std::span<PyObject* const> arguments)
      : all_(all),
        size_(all.At(SizeClassOf(arguments))),
        side_(all.timed_side_.value_or(size_.side)) {
    if (!all.timed_side_.has_value() && --size_.countdown <= 0) Begin();
  }
  TimedCall(const TimedCall&) = delete;
  TimedCall& operator=(const TimedCall&) = delete;
  ~TimedCall() {
    if (run_.has_value()) End();
  }

  Side side() const { return side_; }
  bool is_timed() const { return run_.has_value(); }
  Comparison& comparison() const { return size_.comparison; }

  // Has the call left out, as one that raised or that found no compiled code.
  void Discard() { is_discarded_ = true; }
  // How often compiled code has come back to the host, and whether it has a loop.
  int64_t host_events = 0;
  bool has_loop = false;

 private:
  static int SizeClassOf(std::span<PyObject* const> arguments);
  void Begin();
  void End();

  CallComparisons& all_;
  CallComparisons::SizeClass& size_;
  Side side_;
  bool is_discarded_ = false;
  std::optional<TimedRun> run_;
};

}  // namespace stillframe
