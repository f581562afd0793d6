// Changes to a graph elsewhere than at the end of a region.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "codegen/ir/builder.h"

namespace stillframe::ir {

// What `build` appends comes before the node. The builder then goes back to where it was.
void InsertBefore(Builder& builder, const Node& node, absl::FunctionRef<void()> build);
const Node& NodeAfter(const Node& node);

// The same scalar, as a new value of which nothing is known.
Value* Opaque(Builder& builder, Value* scalar);

// The values that a block's or a loop's jumps give values to.
const Values& Received(const Node& label);

// Appends copies of nodes. What they use and do not define stays as it is, unless it is mapped.
class Cloner {
 public:
  // `take_over` sees each node first, and returns true if it has dealt with it.
  Cloner(Builder& builder, absl::FunctionRef<bool(const Node&)> take_over)
      : builder_(builder), take_over_(take_over) {}

  Value* operator()(Value* value) const;
  Values operator()(const Values& values) const;
  Type operator()(Type type) const;
  void Map(const Value* original, Value* copy) { values_[original] = copy; }
  // Makes and maps a value like `original`.
  Value* AddParameter(Region* region, const Value* original);
  Value* AddResult(Node* node, const Value* original);

  Node* Clone(const Node& node);
  void CloneNodes(const Region& region);

 private:
  Builder& builder_;
  absl::FunctionRef<bool(const Node&)> take_over_;
  absl::flat_hash_map<const Value*, Value*> values_;
  absl::flat_hash_map<const Node*, Node*> labels_;
};

}  // namespace stillframe::ir
