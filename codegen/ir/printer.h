// The text form of a graph, for logs, tests and the curious.
#pragma once

#include <string>

#include "codegen/ir/graph.h"

namespace stillframe::ir {

std::string Print(const Graph& graph);

}  // namespace stillframe::ir
