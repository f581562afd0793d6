// The text form of a graph, for logs, tests and the curious.
#pragma once

#include <string>

#include "codegen/graph/graph.h"

namespace stillframe::ir {

std::string Print(const Graph& graph);

}  // namespace stillframe::ir
