// A signature's machine code for one target, as a package stores it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device/offload_plan.h"

namespace stillframe::runtime {

// It changes with what machine code expects of the runtime: its imports and their structures.
inline constexpr int kCodeVersion = 1;

struct StoredRegion {
  std::vector<std::string> parameters;  // They follow the arguments.
  std::vector<std::string> failures;    // For each exit.
  std::vector<int64_t> wrong_guesses;   // After these exits, the next region starts afresh.
  int64_t returns = 0;
  int64_t output_slots = 0;
  std::string object;

  // Then the object is the NPU's, and the pieces are the CPU's.
  bool is_offloaded = false;
  OffloadPlan plan;
  std::vector<std::string> pieces;
};

std::string EncodeRegions(const std::vector<StoredRegion>& regions);
// It is trusted, as the code is.
absl::StatusOr<std::vector<StoredRegion>> DecodeRegions(std::string_view bytes);

}  // namespace stillframe::runtime
