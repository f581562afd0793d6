// Defines the result of a capture: a graph, and what the host needs to enter and leave it.
//
// The graph knows nothing of Python. It refers to snapshots, exits and operations on objects by
// number, and the tables here say what each number means.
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
  // The instruction that the exit belongs to. A failed speculation is recorded against it.
  CodeProfile* profile;
  int position;
  // If an object of an unexpected class leads here, the instruction's feedback slot for it.
  int feedback_slot = -1;
  bool refuses_gradient = false;  // See `Bailout::refuses_gradient`.
  // If the exit is taken often, and the instruction is known to have these behaviours, another
  // capture would stay in the region here. It is 0 if none would.
  uint8_t avoided_by = 0;
  // What an exported function returns, as JSON over the snapshot's values.
  std::string tree = {};
};

struct CapturedRegion {
  std::unique_ptr<ir::Graph> graph = std::make_unique<ir::Graph>();
  bool has_arithmetic = false;  // This is true even if the arithmetic was folded away.
  // No machine code is to be generated; see `CodeProfile::compares_numbers_by_identity`.
  bool is_left_to_interpreter = false;
  InputPlan inputs;
  std::vector<SnapshotPlan> snapshots;         // By the ids of the graph's snapshots.
  std::vector<ExitDetails> exits;              // By the ids of the graph's exits.
  std::vector<objects::Operation> operations;  // By the numbers in the graph's `kHost` nodes.
  // For each source location, an input that is a function with the globals of that module.
  std::vector<int> location_functions;
  LibraryLocations library_locations;
  // The arguments and parameters of a region that goes into a package.
  std::vector<ExportedInput> exported;
};

}  // namespace stillframe::capture::core
