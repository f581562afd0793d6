// Estimates whether compiled code is saving time, and retires the variants that are not.
//
// Entering and leaving regions costs time that CPython would not spend, so a function that does
// little else is better left to CPython. Each call books its gain or loss in its variant's ledger.
//
// All figures are estimates in nanoseconds. They come from counts, since a clock would make the
// decisions differ from run to run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace stillframe {

// What each takes beyond the interpreter's own time.
inline constexpr int64_t kCostOfStep = 6;
inline constexpr int64_t kCostOfFreshFrame = 80;
inline constexpr int64_t kCostOfRegion = 50;
inline constexpr int64_t kCostOfInput = 7;
inline constexpr int64_t kCostOfDeoptValue = 10;
inline constexpr int64_t kCostOfOperation = 5;  // Any that takes no fast path.
inline constexpr int64_t kCostOfUnboxedHeap = 300;
inline constexpr int64_t kCostOfEscape = 60;
inline constexpr int64_t kCostOfEscapedItem = 10;

// In the units of a kernel's cost: so much native work is taken to save a nanosecond.
inline constexpr int64_t kWorkPerSaving = 30;

// A call that has lost this much goes on in the interpreter, and cannot come back. So it has more
// patience if a loop is still to come.
inline constexpr int64_t kMostLossOfCall = 1'000'000;
inline constexpr int64_t kMostLossBeforeLoop = 20'000'000;

// The account of the calls that start with one variant.
class Ledger {
 public:
  // Whether the next call is to run in the interpreter.
  bool SkipsCall() {
    return std::exchange(calls_to_skip_, std::max<int64_t>(calls_to_skip_ - 1, 0)) > 0;
  }

  // Returns whether that retires the variant. It gets another chance, after ever more calls.
  bool Book(int64_t gain) {
    ++calls_;
    balance_ = std::min(balance_ + gain, kMostSavings);
    if (balance_ > -kMostLoss) return false;
    patience_ = std::min(patience_ * 4, kMostPatience);
    calls_to_skip_ = std::min(calls_, kMostPatience) * patience_;
    balance_ = calls_ = 0;
    return true;
  }

 private:
  static constexpr int64_t kMostLoss = 200'000;
  static constexpr int64_t kMostSavings = 1'000'000;
  static constexpr int64_t kMostPatience = int64_t{1} << 24;

  int64_t balance_ = 0;
  int64_t calls_ = 0;
  int64_t patience_ = 1;
  int64_t calls_to_skip_ = 0;
};

}  // namespace stillframe
