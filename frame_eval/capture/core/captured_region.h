// The result of a capture: a graph, and all that the host needs in order to enter it and to leave
// it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "codegen/ir/graph.h"
#include "frame_eval/capture/core/input_reader.h"
#include "frame_eval/deopt/fp_warnings.h"
#include "frame_eval/objects/operations/operation.h"

namespace stillframe::capture::core {

// What the host needs to know of an exit, beyond its `ir::Exit`.
struct ExitDetails {
  // The instruction that the exit belongs to, which a wrong guess is noted against.
  CodeProfile* profile;
  int position;
  // If an object of an unexpected class leads here, the instruction's feedback slot for it.
  int feedback_slot = -1;
  int64_t saved_time = 0;  // See `State::saved_time`.
  bool refuses_gradient = false;
  // What an exported function returns, as JSON over the snapshot's values.
  std::string tree = {};
};

struct CapturedRegion {
  std::unique_ptr<ir::Graph> graph = std::make_unique<ir::Graph>();
  bool has_arithmetic = false;  // This is true even if the arithmetic was folded away.
  bool runs_plainly = false;    // See `CodeProfile::compares_numbers_by_identity`.
  InputPlan inputs;
  std::vector<SnapshotPlan> snapshots;         // By the ids of the graph's snapshots.
  std::vector<ExitDetails> exits;              // By the ids of the graph's exits.
  std::vector<objects::Operation> operations;  // By the numbers in the graph's `kHost` nodes.
  // For each source location, an input that is a function with the globals of that module.
  std::vector<int> location_functions;
  LibraryLocations library_locations;
  std::vector<ExportedInput> exported;
};

}  // namespace stillframe::capture::core
