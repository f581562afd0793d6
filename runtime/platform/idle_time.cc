#include "runtime/platform/idle_time.h"

#include <sched.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <sstream>

namespace stillframe::runtime {

// After a line for the whole machine, each processor has one like "cpu0 user nice system idle
// iowait".
std::optional<std::chrono::milliseconds> IdleTime(const std::string& root) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return std::nullopt;
  std::ifstream file(root + "/proc/stat");
  std::string line;
  std::getline(file, line);
  int64_t ticks = 0;
  while (std::getline(file, line) && line.starts_with("cpu")) {
    std::istringstream fields(line.substr(3));
    size_t number = 0;
    int64_t busy = 0;
    int64_t idle = 0;
    int64_t waiting = 0;
    if (fields >> number >> busy >> busy >> busy >> idle >> waiting && CPU_ISSET(number, &allowed))
      ticks += idle + waiting;
  }
  if (ticks == 0) return std::nullopt;
  return std::chrono::milliseconds(ticks * 1000 / sysconf(_SC_CLK_TCK));
}

// The file has a line like "0.30 1.06 0.86 3/119 6431".
std::optional<int> RunnableThreads(const std::string& root) {
  std::ifstream file(root + "/proc/loadavg");
  std::string load;
  int count = 0;
  return file >> load >> load >> load >> count && count > 0 ? std::optional(count) : std::nullopt;
}

}  // namespace stillframe::runtime
