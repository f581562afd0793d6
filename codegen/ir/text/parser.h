// Reads the text that printer.h writes, so that the test of a pass can be a graph before and after.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "codegen/ir/graph.h"

namespace stillframe::ir {

// The graph is built as it is written, with no folding, and is then verified. Values, labels and
// exits may have any numbers. A `;` starts a comment. A syntax error names its line.
absl::StatusOr<std::unique_ptr<Graph>> Parse(std::string_view text);

// Prints the graph, parses that, and fails unless the result prints the same.
absl::Status CheckRoundTrip(const Graph& graph);

}  // namespace stillframe::ir
