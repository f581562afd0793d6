// Counts the processors that the process can keep busy, which is the default number of threads.
//
// A container often sees all of the machine's cores but has a quota for only a few, so the quota of
// its control group counts as well as its affinity mask.
#pragma once

#include <optional>
#include <string>

namespace stillframe::runtime {

// Returns the tightest CPU quota among the process's control groups (v1 or v2), rounded up. `root`
// is a prefix for the paths in /proc and /sys.
std::optional<int> CpuQuota(const std::string& root = "");

// Returns the number of CPUs that the process may run on, or its quota if that is less.
int AvailableCpus();

}  // namespace stillframe::runtime
