// Runs the passes in order, from a captured graph to a lowered one.
//
// The table in pipeline.cc is the whole pipeline. The graph is verified after each pass, so that a
// fault becomes a message that names the pass, and not wrong machine code.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "codegen/ir/graph.h"

namespace stillframe::ir {

struct Pass {
  // The name of its header, of its tests in tests/ir, and of its switch.
  std::string_view name;
  // It is null for lowering, which makes a new graph.
  void (*run)(Graph& graph);
  bool (*applies_to)(const Graph& graph);
  // Without a required pass, results would change or no code could be made. It has no switch.
  bool is_required = false;
};

// In order. A pass that runs several times is listed each time.
absl::Span<const Pass> Passes();

struct PipelineOptions {
  // If the graph is not verified after each pass, the caller must verify the result.
  bool verifies = true;
  bool fastmath = false;
  // The names of passes to leave out, in order to find the one that causes a fault.
  std::set<std::string, std::less<>> disabled_passes = {};
  // For tests: after each pass, the graph must survive being printed and parsed.
  bool checks_text_form = false;
};

// Fails with a message for users unless that pass exists and can be left out.
absl::Status CheckCanDisable(std::string_view pass);

// Sees the graph as it was captured, and after each pass.
using PassObserver = absl::FunctionRef<void(std::string_view pass, const Graph& graph)>;

// Optimises `graph` in place and returns its lowered form. Fails if a pass leaves a broken graph.
absl::StatusOr<std::unique_ptr<Graph>> RunPasses(
    Graph& graph, const PipelineOptions& options = {},
    PassObserver observer = [](std::string_view, const Graph&) {});

}  // namespace stillframe::ir
