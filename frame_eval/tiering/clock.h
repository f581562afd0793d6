// Names the clock by which tiering decides, and keeps the time that must be left out of timings.
#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

namespace stillframe {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

// Reads one of the system's clocks of processor time. The result is zero if that fails.
inline Duration ProcessorTime(clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
  timespec used = {};
  clock_gettime(clock, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

// How long the program's threads have stopped for the compiler so far. The GIL guards it.
inline Duration time_in_compiler = {};

inline Duration Scaled(Duration time, double factor) {
  return Duration(static_cast<Duration::rep>(static_cast<double>(time.count()) * factor));
}

inline double Ratio(Duration time, Duration other) {
  return static_cast<double>(time.count()) /
         static_cast<double>(std::max<Duration::rep>(other.count(), 1));
}

}  // namespace stillframe
