// Which arrays of a graph may have memory in common, and which nodes write to them. An array is
// named by its root: what it is a view of, or else itself.
#pragma once

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "codegen/ir/graph.h"

namespace stillframe::ir {

template <typename AnyValue>
AnyValue* RootOf(AnyValue* array) {
  while (array->node != nullptr && IsView(array->node->op)) array = array->node->operands[0];
  return array;
}

// Whether its node has made it.
bool IsFresh(const Value* root);

// Which existing arrays a node may change by itself, without its regions.
enum class Writes : uint8_t { kNothing, kFirstOperand, kAnything };
Writes WritesOf(const Node& node);

// Visits the roots that the node may change, its regions included. Null stands for all that are not
// private, which the host can reach. What other threads may do at a poll is not counted.
void ForEachWrite(const Node& node, absl::FunctionRef<void(Value*)> visit);

using ValueSet = absl::flat_hash_set<const Value*>;
// All the roots that `ForEachWrite` visits anywhere in the graph.
ValueSet WrittenRoots(const Graph& graph);

class Aliases {
 public:
  explicit Aliases(const Graph& graph);

  // Whether it is fresh, and no other root can come to stand for it.
  bool IsPrivate(const Value* root) const { return IsFresh(root) && !passed_on_.contains(root); }
  // The first may be null, as above.
  bool MayShare(const Value* first, const Value* second) const;

 private:
  absl::flat_hash_set<const Value*> passed_on_;
};

}  // namespace stillframe::ir
