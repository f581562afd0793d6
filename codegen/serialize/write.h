// Serialises a captured graph as the JSON that a package holds; see docs/packages.md.
//
// The graph is written before fusion and lowering, so that it can later be compiled for any target,
// inlined or differentiated. Snapshots and warnings are dropped, since a package has no interpreter
// to deoptimise to.
#pragma once

#include <map>
#include <string>

#include "codegen/ir/graph.h"
#include "runtime/package/json.h"

namespace stillframe::serialize {

using runtime::Json;

// Thrown for what a package cannot hold.
struct Unportable {
  int location;
  std::string reason;
  std::string remedy = {};
};

// What the writer needs to know about a graph, and only the host can tell it.
struct Description {
  struct Input {
    ir::Value* value;
    std::string parameter;  // The name of a stored parameter. It is empty for an argument.
  };
  std::vector<Input> inputs;
  // For each return, by its exit's id, the tree that arranges its snapshot's values into an object.
  std::map<int, Json> results;
  // Gives the JSON fields, including "op", of a node that needs the host.
  absl::FunctionRef<Json(const ir::Node&)> foreign;
};

// Each exit other than a return becomes a failure, or a guess that a more general graph backs up.
// The graph is modified in the process.
Json Write(ir::Graph& graph, const Description& description);

}  // namespace stillframe::serialize
