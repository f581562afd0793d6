// The passes, in order.
#pragma once

#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "codegen/ir/graph.h"

namespace stillframe::ir {

// Sees the graph after each pass.
using PassObserver = absl::FunctionRef<void(std::string_view pass, const Graph& graph)>;

// Optimises `graph` in place and returns its lowered form. Fails if a pass leaves a broken graph.
absl::StatusOr<std::unique_ptr<Graph>> RunPasses(Graph& graph, PassObserver observer,
                                                 bool fastmath = false);

}  // namespace stillframe::ir
