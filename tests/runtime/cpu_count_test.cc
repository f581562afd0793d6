#include "runtime/platform/cpu_count.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "runtime/platform/idle_time.h"

namespace stillframe::runtime {
namespace {

class ControlGroups : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text << "\n";
  }

  std::string root = ::testing::TempDir() + "groups-" + std::to_string(getpid());
};

TEST_F(ControlGroups, TightestAncestorCountsRoundedUp) {
  EXPECT_EQ(CpuQuota(root), std::nullopt);
  Write("/proc/self/cgroup", "0::/jobs/mine");
  Write("/sys/fs/cgroup/jobs/mine/cpu.max", "max 100000");
  EXPECT_EQ(CpuQuota(root), std::nullopt);
  Write("/sys/fs/cgroup/jobs/cpu.max", "250000 100000");
  Write("/sys/fs/cgroup/cpu.max", "800000 100000");
  EXPECT_EQ(CpuQuota(root), 3);
}

TEST_F(ControlGroups, FirstVersionInAContainer) {
  Write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1234");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(CpuQuota(root), std::nullopt);
  Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(CpuQuota(root), 1);
}

TEST_F(ControlGroups, IdleTimeIsThatOfTheAllowedProcessors) {
  EXPECT_EQ(IdleTime(root), std::nullopt);
  Write("/proc/stat", "cpu  9 9 9 999 9\ncpu" + std::to_string(sched_getcpu()) +
                          " 1 2 3 40 2 0\ncpu99999 1 2 3 500 0 0\nintr 7");
  EXPECT_EQ(IdleTime(root), std::chrono::milliseconds(420));
}

TEST_F(ControlGroups, RunnableThreadsAreReadFromTheLoadAverage) {
  EXPECT_EQ(RunnableThreads(root), std::nullopt);
  Write("/proc/loadavg", "0.30 1.06 0.86 3/119 6431");
  EXPECT_EQ(RunnableThreads(root), 3);
  // A sandbox that does not count them says 0.
  Write("/proc/loadavg", "0.00 0.00 0.00 0/0 0");
  EXPECT_EQ(RunnableThreads(root), std::nullopt);
}

}  // namespace
}  // namespace stillframe::runtime
