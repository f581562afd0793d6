// Decides where each operation of a graph for the NPU runs: on the vector unit, on the scalar unit,
// or back on the CPU.
//
// Fusion and narrowing need a forecast before lowering. offload.h needs the final answer after it.
#pragma once

#include <cstdint>
#include <string>

#include "codegen/ir/graph.h"

namespace stillframe::ir {

enum class Unit : uint8_t { kVector, kScalar, kCpu };

// Forecasts the unit for a map, a reduction or an assignment. Fusion keeps the work of different
// units apart, so that one step does not force a whole kernel onto a slower unit.
Unit LikelyUnit(const Node& node);

// Whether the map is a cast that only widens or copies integers.
bool Widens(const Node& map);

// The reason why a node of a lowered graph must run on the CPU. It is empty if the NPU can run it.
std::string WhyOnCpu(const Node& node);

}  // namespace stillframe::ir
