// Where each operation of a graph for the NPU runs.
#pragma once

#include <cstdint>
#include <string>

#include "codegen/ir/graph.h"

namespace stillframe::ir {

enum class Unit : uint8_t { kVector, kScalar, kCpu };

// Of a map, a reduction or an assignment. It is a forecast for fusion, which keeps them apart so
// that none holds the others back.
Unit LikelyUnit(const Node& node);

// Whether it only makes integers wider, or copies them.
bool Widens(const Node& map);

// Of a node of a lowered graph. Empty if the NPU runs it.
std::string WhyOnCpu(const Node& node);

}  // namespace stillframe::ir
