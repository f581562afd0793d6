#include "runtime/threads/thread_pool.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>
#include <thread>
#include <vector>

namespace stillframe::runtime {
namespace {

class ThreadPool : public ::testing::Test {
 protected:
  void SetUp() override { SetThreadCount(4); }
  void TearDown() override { SetThreadCount(original_); }

 private:
  int original_ = ThreadCount();
};

void ExpectEachPartOnce(int rounds) {
  for (int round = 0; round < rounds; ++round) {
    std::vector<int> runs(1 + (round % 9));
    ParallelFor(static_cast<int>(runs.size()), [&](int part) { ++runs[part]; });
    ASSERT_THAT(runs, ::testing::Each(1));
  }
}

TEST_F(ThreadPool, RunsEachPartOnce) { ExpectEachPartOnce(5000); }

TEST_F(ThreadPool, RunsPartsAtTheSameTime) {
  std::latch all_started(4);
  std::vector<std::thread::id> threads(4);
  ParallelFor(4, [&](int part) {
    all_started.arrive_and_wait();
    threads[part] = std::this_thread::get_id();
  });
  EXPECT_EQ(std::set(threads.begin(), threads.end()).size(), 4);
}

TEST_F(ThreadPool, ServesSeveralCallers) {
  std::thread other(ExpectEachPartOnce, 2000);
  ExpectEachPartOnce(2000);
  other.join();
}

}  // namespace
}  // namespace stillframe::runtime
