// Provides helpers for passes that change an existing graph.
//
// The builder only appends to the end of a region. These insert nodes elsewhere and clone them.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "codegen/ir/builder.h"

namespace stillframe::ir {

// Inserts whatever `build` appends before `node`, and then restores the builder's region.
void InsertBefore(Builder& builder, const Node& node, absl::FunctionRef<void()> build);
const Node& NodeAfter(const Node& node);

// Copies a scalar into a new value whose range is unknown, so that nothing folds through it.
Value* Opaque(Builder& builder, Value* scalar);

// The values that the jumps to a label define: a block's results or a loop's parameters. Throughout
// the IR, a label is a block or a loop, seen as the target of jumps.
const Values& Received(const Node& label);

// Appends copies of nodes. A value that is defined outside the copied nodes is used as it is,
// unless `Map` has given it a replacement. The copies give no warnings.
class Cloner {
 public:
  // `CloneNodes` offers each node to `take_over` first, and skips it if that returns true.
  Cloner(Builder& builder, absl::FunctionRef<bool(const Node&)> take_over)
      : builder_(builder), take_over_(take_over) {}

  // These translate originals into their copies.
  Value* operator()(Value* value) const;
  Values operator()(const Values& values) const;
  Type operator()(Type type) const;
  void Map(const Value* original, Value* copy) { values_[original] = copy; }
  // These make a value with the type and range of `original`, and record it as the copy.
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
