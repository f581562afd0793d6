// How many processors the process can keep busy.
#pragma once

#include <optional>
#include <string>

namespace stillframe::runtime {

// The tightest quota of the process's control groups, of either version, rounded up. `root` stands
// before the paths in /proc and /sys.
std::optional<int> CpuQuota(const std::string& root = "");

// Those that it may run on, or its quota if that is less.
int AvailableCpus();

}  // namespace stillframe::runtime
