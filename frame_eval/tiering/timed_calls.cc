#include "frame_eval/tiering/timed_calls.h"

#include <algorithm>
#include <bit>

#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe {

CallComparisons::SizeClass& CallComparisons::At(int index) {
  std::unique_ptr<SizeClass>& size = classes_[index];
  if (size == nullptr) [[unlikely]] {
    size = std::make_unique<SizeClass>();
    if (is_favoured_) size->comparison.FavourCompiled(Time::max());
  }
  return *size;
}

// Each class spans a factor of eight. An int may be a count, but it says less than an array does.
int TimedCall::SizeClassOf(std::span<PyObject* const> arguments) {
  constexpr int kHalf = CallComparisons::kClassCount / 2;
  uint64_t size = 0;
  uint64_t elements = 0;
  for (PyObject* argument : arguments) {
    if (PyFloat_CheckExact(argument)) continue;
    if (PyArray_CheckExact(argument)) {
      uint64_t count = 1;
      for (int axis = 0; axis < PyArray_NDIM(AsArray(argument)); ++axis)
        count *= PyArray_DIM(AsArray(argument), axis);
      elements |= count | 1;
    } else if (PyList_CheckExact(argument) || PyTuple_CheckExact(argument) ||
               PyBytes_CheckExact(argument)) {
      size |= Py_SIZE(argument);
    } else if (PyUnicode_CheckExact(argument)) {
      size |= PyUnicode_GET_LENGTH(argument);
    } else if (PyDict_CheckExact(argument)) {
      size |= PyDict_GET_SIZE(argument);
    } else if (PyLong_CheckExact(argument)) {
      int overflow = 0;
      size |= std::max(PyLong_AsLongAndOverflow(argument, &overflow), 0L);
    }
  }
  const int rank = std::bit_width(elements != 0 ? elements : size) / 3;
  return std::min(rank, kHalf - 1) + (elements != 0 ? kHalf : 0);
}

void TimedCall::Begin() {
  const Time now = Clock::now();
  all_.timed_side_ = side_ = size_.comparison.Next(now);
  run_.emplace(nullptr, side_);
  size_.comparison.IsHeld(now) ? run_->StartRoughly() : run_->Start(0);
}

void TimedCall::End() {
  all_.timed_side_.reset();
  if (is_discarded_) return;
  const Time now = Clock::now();
  Comparison& comparison = size_.comparison;
  Duration time = run_->Lap(now);  // NOLINT(bugprone-unchecked-optional-access): it is timed.
  if (side_ == Side::kCompiled && !all_.is_favoured_) time += tuning::kTimeOfDiversion;
  // In a hold, this call stands for those since the last one that was timed.
  const int calls = comparison.IsHeld(now) ? size_.stride : 1;
  comparison.Add(side_, calls * time, calls, now);

  if (comparison.held_until() == Time::max()) {
    // Entering a region costs about as much as four other events.
    const double host_share =
        std::min(Ratio((host_events + 4) * tuning::kTimeOfHostEvent, time), 1.0);
    size_.share_of_calls += calls * std::max(host_share / tuning::kCallsBeforeTrialOfHostWork,
                                             1 / (has_loop ? tuning::kMostCallsBeforeTrial
                                                           : tuning::kCallsBeforeTrialWithoutLoop));
    size_.share_of_time += Ratio(calls * time, tuning::kTimeBeforeTrial);
    if (size_.share_of_calls >= 1 && size_.share_of_time >= 1) comparison.FavourCompiled(now);
  }
  size_.side = comparison.Next(now);
  size_.countdown = size_.stride =
      !comparison.IsHeld(now)
          ? 1
          : static_cast<int>(std::clamp<double>(Ratio(tuning::kTimeBetweenReadings, time), 1,
                                                tuning::kMostUnitsBetweenReadings));
}

}  // namespace stillframe
