// Partitions a lowered graph between the NPU and the CPU.
//
// The whole region runs on the device. Each node that the device cannot run is outlined into a
// graph of its own for the CPU, called a piece, and is replaced by a `kHost` that requests it.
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

// Whether the graph has a kernel that the NPU can run, or has a loop and needs nothing of the CPU.
bool IsWorthOffloading(const Graph& lowered);

// Outlines the pieces. The label of each new `kHost` says why the NPU cannot run the node.
Offload SplitForNpu(Graph& lowered);

}  // namespace stillframe::ir
