#include "runtime/threads/thread_pool.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>
#include <thread>
#include <vector>

namespace stillframe::runtime {
namespace {

constexpr int kThreads = 4;

void ExpectEachPartOnce(int rounds) {
  for (int round = 0; round < rounds; ++round) {
    std::vector<int> runs(1 + (round % 9));
    ParallelFor(kThreads, static_cast<int>(runs.size()), [&](int part) { ++runs[part]; });
    ASSERT_THAT(runs, ::testing::Each(1));
  }
}

TEST(ThreadPool, RunsEachPartOnce) { ExpectEachPartOnce(5000); }

TEST(ThreadPool, RunsPartsAtTheSameTime) {
  std::latch all_started(4);
  std::vector<std::thread::id> threads(4);
  ParallelFor(kThreads, 4, [&](int part) {
    all_started.arrive_and_wait();
    threads[part] = std::this_thread::get_id();
  });
  EXPECT_EQ(std::set(threads.begin(), threads.end()).size(), 4);
}

TEST(ThreadPool, SleepsWhenIdle) {
  ExpectEachPartOnce(10);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 100);
}

TEST(ThreadPool, ServesSeveralCallers) {
  std::thread other(ExpectEachPartOnce, 2000);
  ExpectEachPartOnce(2000);
  other.join();
}

}  // namespace
}  // namespace stillframe::runtime
