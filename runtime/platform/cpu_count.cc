#include "runtime/platform/cpu_count.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>

namespace stillframe::runtime {
namespace {

// A group with no limit says "max" or -1.
std::optional<int> QuotaIn(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<int64_t>(((quota - 1) / period) + 1, INT_MAX);
}

}  // namespace

std::optional<int> CpuQuota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    const std::string mount =
        root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // In a container the process's own group may be the mount itself, whatever its path is.
    for (size_t end = path.size(); end != std::string::npos;
         end = end == 0 ? std::string::npos : path.rfind('/', end - 1)) {
      if (const std::optional<int> quota = QuotaIn(mount + path.substr(0, end)))
        tightest = std::min(*quota, tightest.value_or(INT_MAX));
    }
  }
  return tightest;
}

int AvailableCpus() {
  cpu_set_t cpus;
  const int allowed = sched_getaffinity(0, sizeof(cpus), &cpus) == 0
                          ? CPU_COUNT(&cpus)
                          : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::min(allowed, CpuQuota().value_or(INT_MAX));
}

}  // namespace stillframe::runtime
