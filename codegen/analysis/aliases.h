// Alias analysis: finds which arrays of a graph may share memory, and which nodes write to them.
//
// Passes need it to move, merge or drop a read. It works on whole arrays and not on their elements.
// An array is identified by its root, which is the array that it is a view of, or else itself.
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

// Whether the root is a new array that its own node has allocated.
bool IsFresh(const Value* root);

// Which existing arrays a node may change, not counting the nodes in its regions.
enum class Writes : uint8_t { kNothing, kFirstOperand, kAnything };
Writes WritesOf(const Node& node);

// Visits the roots that the node, or any node in its regions, may change. Null stands for every
// array that is not private, since the host can reach those. Writes that other threads make during
// a poll are not counted.
void ForEachWrite(const Node& node, absl::FunctionRef<void(Value*)> visit);

using ValueSet = absl::flat_hash_set<const Value*>;
// All the roots that `ForEachWrite` visits anywhere in the graph.
ValueSet WrittenRoots(const Graph& graph);

class Aliases {
 public:
  explicit Aliases(const Graph& graph);

  // Whether the root is fresh and never escapes through a jump, the host, the tape or a shadow. No
  // other root can then refer to its memory.
  bool IsPrivate(const Value* root) const { return IsFresh(root) && !escaping_.contains(root); }
  // Whether two roots may share memory. `first` may be null, as in `ForEachWrite`.
  bool MayShare(const Value* first, const Value* second) const;

 private:
  absl::flat_hash_set<const Value*> escaping_;
};

}  // namespace stillframe::ir
