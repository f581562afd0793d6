// Defines the options that a decorator was given, and the statistics of its calls.
//
// Both cover the decorated function together with every callee that it inlines or steps into.
#pragma once

#include <cstdint>

#include "runtime/device/counts.h"
#include "runtime/strategy.h"

namespace stillframe {

// The first two are in the order of `_options.DEVICES`. The last is the NPU without its vector
// unit, which serves to measure what that unit gains.
enum class Processor : uint8_t { kCpu, kNpu, kScalarNpu };

// Why code is compiled. Code with no decorator gets smaller regions, which are quicker to compile.
enum class Origin : uint8_t {
  kDecorated,
  kEager,    // It is accelerated, and compiled on its first call, so it may not be hot.
  kSampled,  // It is accelerated, and sampling has found it hot.
};

// The options that change a region's code.
struct CodeOptions {
  bool fastmath = false;
  Processor processor = Processor::kCpu;
  Origin origin = Origin::kDecorated;
  bool polls_always = false;  // For tests; see `ir::Probes`.

  bool is_for_npu() const { return processor != Processor::kCpu; }
  bool operator==(const CodeOptions&) const = default;
};

struct Options {
  bool whole_graph = false;  // A graph break is an error, as `to_static` asks.
  CodeOptions code_options;
  runtime::Strategy strategy;
  // The memory pool is emptied after this many calls that have used it.
  int64_t calls_between_releases = 0;
  // CPython cannot do this function's work; see dispatch/last_failure.h.
  bool has_no_fallback = false;
};

struct Stats {
  int64_t calls = 0;
  int64_t compiled_calls = 0;
  int64_t hand_backs = 0;  // The calls that have deoptimised.
  int64_t graph_breaks = 0;
  int64_t compilations = 0;
  int64_t disk_hits = 0;
  int64_t calls_with_pool = 0;
  runtime::DeviceCounts device;
};

}  // namespace stillframe
