// What a decorator was asked for. It holds for all that the function inlines or steps into.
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

}  // namespace stillframe
