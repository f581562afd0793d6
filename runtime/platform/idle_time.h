// Tells whether the machine has a processor to spare.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace stillframe::runtime {

// The time for which the processors that this thread may use have been idle, added up. It grows in
// steps of 10 ms. There is none if the system does not count it. `root` is a prefix for /proc.
std::optional<std::chrono::milliseconds> IdleTime(const std::string& root = "");

// How many threads are running or waiting to run at this moment, the caller among them. It counts
// the whole machine, even in a container.
std::optional<int> RunnableThreads(const std::string& root = "");

}  // namespace stillframe::runtime
