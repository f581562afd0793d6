// Takes what the NPU cannot run out of a lowered graph. Each such node becomes a graph of its own
// for the CPU, and a `kHost` operation that asks for it.
#pragma once

#include <memory>
#include <vector>

#include "codegen/ir/graph.h"
#include "runtime/device/offload_plan.h"

namespace stillframe::ir {

struct Offload {
  runtime::OffloadPlan plan;
  std::vector<std::unique_ptr<Graph>> pieces;
};

// Whether it has a kernel for the NPU, or a loop that needs no help.
bool IsWorthOffloading(const Graph& lowered);

// The label of each `kHost` says why it is one.
Offload SplitForNpu(Graph& lowered);

}  // namespace stillframe::ir
