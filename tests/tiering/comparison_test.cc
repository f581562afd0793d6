#include "frame_eval/tiering/comparison.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "frame_eval/tiering/budget.h"

namespace stillframe {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

class Trials : public ::testing::Test {
 protected:
  void SetUp() override { comparison.may_lose = true; }

  // Runs that many units on the sides that the comparison asks for. Returns their time, divided by
  // the time that they would have taken on the faster side.
  double Run(int units, Duration plain, Duration compiled) {
    const Time start = now;
    for (int i = 0; i < units; ++i) {
      const Side side = comparison.Next(now);
      const Duration time = side == Side::kPlain ? plain : compiled;
      now += time;
      comparison.Add(side, time, 1, now);
    }
    return Ratio(now - start, units * std::min(plain, compiled));
  }

  Comparison comparison;
  Time now = Clock::now();
};

TEST_F(Trials, FasterCompiledCodeRunsNearlyAlways) {
  EXPECT_LT(Run(100'000, microseconds(40), microseconds(10)), 1.01);
  EXPECT_EQ(comparison.winner(), Side::kCompiled);
  EXPECT_DOUBLE_EQ(comparison.speed_up(), 4);
}

TEST_F(Trials, SlowerCompiledCodeRunsRarely) {
  EXPECT_LT(Run(100'000, microseconds(10), microseconds(40)), 1.01);
  EXPECT_EQ(comparison.winner(), Side::kPlain);
}

TEST_F(Trials, ASmallLeadIsNotEnoughForCodeOnObjects) {
  Run(10'000, microseconds(21), microseconds(20));
  EXPECT_EQ(comparison.winner(), Side::kPlain);
}

TEST_F(Trials, ALoserIsTriedAgain) {
  Run(100'000, microseconds(10), microseconds(40));
  Run(20'000, microseconds(400), microseconds(40));
  EXPECT_EQ(comparison.winner(), Side::kCompiled);
}

TEST_F(Trials, AHoldEndsWhenTheWorkChanges) {
  Run(30, milliseconds(20), milliseconds(1));
  ASSERT_EQ(comparison.winner(), Side::kCompiled);
  EXPECT_LT(Run(1'000'000, microseconds(1), microseconds(2)), 1.03);
}

TEST_F(Trials, TheWorkMayChangeWhileItIsBeingCompiled) {
  Run(1, milliseconds(20), milliseconds(1));
  EXPECT_LT(Run(1'000'000, microseconds(1), microseconds(2)), 1.03);
}

TEST_F(Trials, AnEarlierRunSparesTimingCPython) {
  comparison.Recall(milliseconds(20), 5);
  EXPECT_DOUBLE_EQ(Run(50, milliseconds(20), milliseconds(4)), 1);
}

TEST_F(Trials, AnEarlierRunWithOtherWorkIsNotBelieved) {
  comparison.Recall(milliseconds(20), 2);
  EXPECT_LT(Run(1'000, milliseconds(1), milliseconds(2)), 1.05);
}

TEST(Budget, MustBeLargerAfterACaptureHasRunOutOfTime) {
  const Duration first = LeastBudgetForCapture();
  NoteCapture(/*has_finished=*/false);
  EXPECT_EQ(LeastBudgetForCapture(), 2 * first);
  for (int i = 0; i < 100; ++i) NoteCapture(/*has_finished=*/false);
  EXPECT_LT(LeastBudgetForCapture(), tuning::kFirstBudget);
  NoteCapture(/*has_finished=*/true);
  EXPECT_EQ(LeastBudgetForCapture(), first);
}

TEST(Budget, IsEmptyAtFirstInAChild) {
  AddSaving(std::chrono::hours(24));
  if (fork() == 0) {
    const Time opening = OpenBudgetInChild();
    const bool was_empty = Budget() <= Duration();
    std::this_thread::sleep_until(opening);
    _exit(was_empty && Budget() > Duration() ? 0 : 1);
  }
  int status = 1;
  wait(&status);
  EXPECT_EQ(status, 0);
  EXPECT_GT(Budget(), Duration());
}

TEST(Budget, IsSharedWithAForkedChild) {
  const Duration before = Budget();
  if (fork() == 0) {
    Spend(std::chrono::hours(2));
    _exit(0);
  }
  wait(nullptr);
  EXPECT_LT(Budget(), before - std::chrono::hours(1));
}

}  // namespace
}  // namespace stillframe
