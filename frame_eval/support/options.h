// What a decorator was asked for, and what has come of it. Both hold for all that the function
// inlines or steps into.
#pragma once

#include <cstdint>

#include "runtime/device/counts.h"
#include "runtime/strategy.h"

namespace stillframe {

// In the order of `_options.DEVICES`. The last keeps off the vector unit, to show what that gains.
enum class Processor : uint8_t { kCpu, kNpu, kScalarNpu };

// The options that change a region's code.
struct CodeOptions {
  bool fastmath = false;
  Processor processor = Processor::kCpu;

  bool is_for_npu() const { return processor != Processor::kCpu; }
  bool operator==(const CodeOptions&) const = default;
};

struct Options {
  bool whole_graph = false;
  CodeOptions code_options;
  runtime::Strategy strategy;
  int64_t calls_between_releases = 0;  // Of those that use the pool.
  bool has_no_fallback = false;  // The interpreter cannot stand in for it; see last_failure.h.
};

struct Stats {
  int64_t calls = 0;
  int64_t compiled_calls = 0;
  int64_t hand_backs = 0;
  int64_t graph_breaks = 0;
  int64_t compilations = 0;
  int64_t disk_hits = 0;
  int64_t calls_with_pool = 0;
  runtime::DeviceCounts device;
};

}  // namespace stillframe
