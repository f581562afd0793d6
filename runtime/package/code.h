// Defines how a package stores one signature's machine code for one target.
//
// The compiler encodes the regions when it exports, and the C library decodes them. Each object
// file comes with what is needed to call it and to interpret its exits without the graph.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device/offload_plan.h"

namespace stillframe::runtime {

// This must be raised whenever the imports, or the structures that machine code shares with the
// runtime, change incompatibly.
inline constexpr int kCodeVersion = 1;

struct StoredRegion {
  // The names of the parameters that are passed after the arguments.
  std::vector<std::string> parameters;
  // The error message for each exit.
  std::vector<std::string> failures;
  // The exits that mean a failed speculation. After one, the next region runs from the start.
  std::vector<int64_t> wrong_guesses;
  // The exit that returns the result.
  int64_t returns = 0;
  int64_t output_slots = 0;
  std::string object;

  // If this is set, `object` is code for the NPU, and `pieces` are the parts that the CPU runs for
  // it.
  bool is_offloaded = false;
  OffloadPlan plan;
  std::vector<std::string> pieces;
};

std::string EncodeRegions(const std::vector<StoredRegion>& regions);
// The contents are trusted and not validated, just as the machine code in them is.
absl::StatusOr<std::vector<StoredRegion>> DecodeRegions(std::string_view bytes);

}  // namespace stillframe::runtime
