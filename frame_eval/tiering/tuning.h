// Holds the numbers that steer tiering. Changing one changes the speed, but not the result.
#pragma once

#include <chrono>

#include "runtime/tuning.h"

namespace stillframe::tuning {

// -------------------------------------------------------------------------------------------------
// Finding hot code by sampling
// -------------------------------------------------------------------------------------------------

// The time between samples while something is being decided. It then grows by an eighth each time,
inline constexpr std::chrono::microseconds kShortestSampleInterval{1000};
// up to this,
inline constexpr std::chrono::microseconds kLongestSampleInterval{8000};
// or to this while no thread runs Python code.
inline constexpr std::chrono::microseconds kIdleSampleInterval{100'000};
// The interval is also at least this many times what the last sample has taken.
inline constexpr int kIntervalPerSampleTime = 150;
// A thread that takes longer to answer was in a function of a library, and not in the interpreter.
inline constexpr std::chrono::microseconds kDelayOfLibrary{20};
// How many frames of a stack are looked at, from the innermost.
inline constexpr size_t kMostSampledFrames = 100;
// A sample adds one to the heat of a site for each millisecond that it stands for, up to this.
inline constexpr double kMostHeatOfSample = 1.5;
// Heat falls to a third within this many samples, so a site needs a few percent of the time.
inline constexpr double kSamplesOfCooling = 256;
// A site in the user's own code is tried at this heat,
inline constexpr double kHeatOfUsersCode = 7;
// and one in an installed package, where more runs briefly and less can be compiled, at this.
inline constexpr double kHeatOfInstalledCode = 24;
// These are so many times as high for a site around one that has won,
inline constexpr double kHeatFactorAroundWinner = 4;
// and for the code that a package runs while it is being imported.
inline constexpr double kHeatFactorOfImport = 8;
// The innermost site is tried that has this share of the heat of the hottest one around it.
inline constexpr double kShareOfHeat = 0.8;
// How long a loop may take to come back to its head, before the sites inside it are tried instead,
inline constexpr std::chrono::milliseconds kPatienceForLoop{20};
// and how long a function may take to be called again. Both double each time that they run out.
inline constexpr std::chrono::milliseconds kPatienceForCall{50};
// The sites inside that function get their turn after this long already.
inline constexpr std::chrono::milliseconds kHeadStartOfCall{3};
// How long a site is left alone after an obstacle. This too doubles,
inline constexpr std::chrono::milliseconds kFirstRest{40};
// up to this many times.
inline constexpr int kMostDoublings = 7;
// A site is remembered as a winner if it is this many times as fast.
inline constexpr double kRememberedSpeedUp = 1.2;
// How long it is left alone if it has lost in an earlier run.
inline constexpr std::chrono::milliseconds kRestAfterEarlierLoss{300};
// A loop is passed over once, if it has less time left to run than this.
inline constexpr std::chrono::milliseconds kLeastTimeLeftInLoop{15};
// A loop whose runs take less in CPython is too short to be entered by itself,
inline constexpr std::chrono::microseconds kShortRunOfLoop{200};
// once that has happened this many times in a row.
inline constexpr int kMostShortRuns = 3;
// How many instructions our interpreter runs in search of a loop that has compiled code,
inline constexpr int kMostStepsToLoop = 400;
// and how many inside one, where a region is missing, before CPython gets the frame.
inline constexpr int kMostStepsWithoutRegion = 1000;
// Such a region is captured once our interpreter has spent this long in its place.
inline constexpr std::chrono::microseconds kSteppingBeforeCapture{300};
// A call that we intercept takes ten times the memory of CPython's, so a deeper one is left alone.
inline constexpr int kDeepestSampledRecursion = 200;

// -------------------------------------------------------------------------------------------------
// The budget for compiling code that may not gain
// -------------------------------------------------------------------------------------------------

// It starts at this, and time alone never fills it beyond this,
inline constexpr std::chrono::milliseconds kFirstBudget{26};
// or beyond half of what all the time so far has added. It grows by this share of the time,
inline constexpr double kShareOfTimeForBudget = 0.014;
// and by this share of the time that compiled code saves,
inline constexpr double kShareOfSavingsForBudget = 0.5;
// which is believed up to this many times the time that it takes,
inline constexpr int kMostBelievedSpeedUp = 4;
// up to this.
inline constexpr std::chrono::milliseconds kMostBudget{300};
// A site that has gained in an earlier run may overdraw it by this much.
inline constexpr std::chrono::milliseconds kMostOverdraft{80};
// A site in an installed package, or with less than this share of the time, is less likely to repay
// its capture. It is tried only while this share of the first budget is there,
inline constexpr double kShareOfMajorSite = 0.25;
inline constexpr double kShareOfBudgetForMinorSite = 0.6;
// and the capture of installed code is charged this many times over.
inline constexpr int kPriceFactorOfInstalledCode = 3;
// No capture begins with less than this,
inline constexpr std::chrono::milliseconds kLeastBudgetForCapture{4};
// and none takes longer than this. The passes add up to a third.
inline constexpr std::chrono::milliseconds kLongestCapture{33};
// One that has begun may take this many times the budget, since stopping it would waste it all.
inline constexpr double kOverrunOfCapture = 1.5;
// With less than this, capture gives up on a region that inlines long functions,
inline constexpr std::chrono::milliseconds kBudgetForLargeRegion{80};
// once it has this size. Those functions are then compiled one by one, which gains sooner.
inline constexpr int kLargestFirstRegion = 3'500;
// With this much, LLVM may take a processor from the program, whatever it compiles.
inline constexpr std::chrono::milliseconds kBudgetForPriority{200};
// It also may for a region with no objects. If that calls a library, the interpreter must have had
// this share of the site's time.
inline constexpr double kShareOfInterpreterForPriority = 0.4;

// -------------------------------------------------------------------------------------------------
// Comparing compiled code with CPython
// -------------------------------------------------------------------------------------------------

// Each side of a trial runs for at least this long,
inline constexpr std::chrono::microseconds kTimeOfTrial{600};
// and for two iterations or calls, unless one takes this long.
inline constexpr std::chrono::milliseconds kTimeOfLongUnit{3};
// A trial leaves no doubt if CPython took this long in it,
inline constexpr std::chrono::milliseconds kTimeOfClearTrial{6};
// and compiled code was this many times as fast,
inline constexpr double kClearSpeedUp = 3;
// or this many if it has no objects and no graph breaks.
inline constexpr double kClearSpeedUpOfSafeCode = 1.5;
// The winner runs for this many times what the trial has lost, if it is compiled code,
inline constexpr int kHoldOfCompiled = 25;
// if it is CPython,
inline constexpr int kHoldOfPlain = 50;
// or if there is no doubt. This is also the most, unless that comes to less than `kLongestHold`.
inline constexpr int kHoldOfClearWinner = 200;
inline constexpr std::chrono::milliseconds kShortestHold{10};
inline constexpr std::chrono::milliseconds kLongestHold{1000};
// Each further win makes the hold this many times as long.
inline constexpr int kGrowthOfHold = 4;
// Compiled code that works on objects is stopped if one iteration or call takes twice as long as in
// CPython, and this much more.
inline constexpr std::chrono::milliseconds kMostOverrun{3};
// The clock is read about this often while code is timed,
inline constexpr std::chrono::microseconds kTimeBetweenReadings{40};
// and at least once in this many iterations, calls or steps,
inline constexpr int kMostUnitsBetweenReadings = 64;
// or in this many operations that take no fast path during a trial.
inline constexpr int64_t kOperationsBetweenReadings = 2048;
// In a longer lap, the time for which the thread was off its processor is left out.
inline constexpr std::chrono::microseconds kLongestUncheckedLap{250};
// What a function with no decorator loses in each call that we intercept.
inline constexpr std::chrono::nanoseconds kTimeOfDiversion{100};
// A function whose calls are quicker than this cannot gain by being compiled alone.
inline constexpr std::chrono::nanoseconds kShortCall{600};
// One is no longer intercepted after this many calls in a row were left to CPython.
inline constexpr int kPlainCallsBeforeRetiring = 32;
// Roughly what an exit, a step, or an operation that takes no fast path adds to compiled code.
inline constexpr std::chrono::nanoseconds kTimeOfHostEvent{20};
// A plain call of a decorated function may take hundreds of times as long, so its first trial comes
// late: after this many calls if those events take all its time, and more as their share falls,
inline constexpr double kCallsBeforeTrialOfHostWork = 8;
// after this many if it has no loop,
inline constexpr double kCallsBeforeTrialWithoutLoop = 512;
// and after this many at the latest.
inline constexpr double kMostCallsBeforeTrial = 16'384;
// Its calls must also have taken this long together.
inline constexpr std::chrono::milliseconds kTimeBeforeTrial{2};
// A loop in a decorated function is put on trial if those events have had this share of that time.
inline constexpr double kShareOfHostWorkForTrial = 0.01;
// That is looked at once in this many of them.
inline constexpr int kEventsBetweenLooks = 1024;

}  // namespace stillframe::tuning
