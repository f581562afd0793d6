// Writes a captured graph in a package's format.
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

// What the host knows about its graph.
struct Description {
  struct Input {
    ir::Value* value;
    std::string parameter;  // Empty for an argument.
  };
  std::vector<Input> inputs;
  // For each return, by its exit's id: the tree over its snapshot's values.
  std::map<int, Json> results;
  // The fields of a node that needs the host, "op" among them.
  absl::FunctionRef<Json(const ir::Node&)> foreign;
};

// Every exit but a return is a failure, or leads on to a more general graph. The graph is changed.
Json Write(ir::Graph& graph, const Description& description);

}  // namespace stillframe::serialize
