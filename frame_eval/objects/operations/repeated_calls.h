// Makes a dear library call once where a loop or two places would make it on the same values. The
// graph says only where that is likely. The values are compared as the region runs, so it holds
// whatever has been written meanwhile, and each caller gets a result of its own.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "codegen/ir/graph.h"
#include "frame_eval/objects/operations/operation.h"

namespace stillframe::objects {

// Sets `Operation::may_recur`.
void FindRepeatedCalls(const ir::Graph& graph, std::vector<Operation>& operations);

class RepeatedCalls {
 public:
  // Returns what `call` would, and has the error set if that does.
  PyRef Call(const Operation& operation, std::span<PyObject* const> arguments,
             absl::FunctionRef<PyRef()> call);

 private:
  struct Known {
    std::string call;
    PyRef result;
    size_t bytes;
  };
  // A place that keeps missing tries ever more rarely.
  struct Luck {
    int misses = 0;
    int64_t calls_to_skip = 0;
  };

  std::vector<Known> known_;  // From the least recently used.
  absl::flat_hash_map<const Operation*, Luck> luck_;
};

}  // namespace stillframe::objects
