// Writes a graph as text, for logs, for `explain` and for tests.
//
// The text holds all that the passes read, so parser.h can rebuild the graph from it. It leaves out
// what only the host or the emitter uses: the ids of exits, loop verdicts, fast paths and the roots
// of polls. docs/architecture.md explains the notation.
#pragma once

#include <string>

#include "codegen/ir/graph.h"

namespace stillframe::ir {

std::string Print(const Graph& graph);

}  // namespace stillframe::ir
