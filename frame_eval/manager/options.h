// What a decorator was asked for, and what has come of it. Both hold for all that the function
// inlines or steps into.
#pragma once

#include <cstdint>

#include "runtime/strategy.h"

namespace stillframe {

struct Options {
  bool whole_graph = false;
  bool fastmath = false;
  runtime::Strategy strategy;
  int64_t calls_between_releases = 0;  // Of those that use the pool.
};

struct Stats {
  int64_t calls = 0;
  int64_t compiled_calls = 0;
  int64_t hand_backs = 0;
  int64_t graph_breaks = 0;
  int64_t compilations = 0;
  int64_t disk_hits = 0;
  int64_t calls_with_pool = 0;
};

}  // namespace stillframe
