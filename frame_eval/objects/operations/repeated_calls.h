// Memoises expensive library calls that a loop, or two places, would make with the same values.
//
// The graph only shows where that is likely. The arguments are compared by value at run time, so
// the result is right whatever has been written in between. Each caller gets its own copy of it.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "codegen/ir/graph.h"
#include "frame_eval/objects/operations/operation.h"

namespace stillframe::objects {

// Sets `Operation::may_recur`.
void FindRepeatedCalls(const ir::Graph& graph, std::vector<Operation>& operations);

// The cache of one run.
class RepeatedCalls {
 public:
  // Returns what `call` would return, and sets a Python error if `call` does.
  PyRef Call(const Operation& operation, std::span<PyObject* const> arguments,
             absl::FunctionRef<PyRef()> call);

 private:
  struct Known {
    std::string call;  // The function and the values of its arguments, serialised.
    PyRef result;
    size_t bytes;
  };
  // An operation that keeps missing consults the cache less and less often.
  struct Backoff {
    int misses = 0;
    int64_t calls_to_skip = 0;
  };

  std::vector<Known> known_;  // The least recently used is first.
  absl::flat_hash_map<const Operation*, Backoff> backoffs_;
};

}  // namespace stillframe::objects
