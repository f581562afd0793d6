// Appends nodes to the end of a region of a graph.
//
// Scalar operations are folded as they are built, and a pure node that already exists is reused
// (value numbering). Equal sizes thus become the same value, which is how capture and the passes
// know that two shapes match.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "codegen/ir/graph.h"

namespace stillframe::ir {

class Builder {
 public:
  explicit Builder(Graph* graph) : graph_(graph), region_(graph->body()) {}

  Graph& graph() const { return *graph_; }
  Region* region() const { return region_; }
  void SetRegion(Region* region) { region_ = region; }
  int location() const { return location_; }
  void SetLocation(int location) { location_ = location; }

  // An integer wraps into the dtype's range.
  Value* Integer(DType dtype, Int128 number);
  Value* Int(int64_t number) { return Integer(DType::kInt64, number); }
  Value* Bool(bool truth) { return Integer(DType::kBool, truth ? 1 : 0); }
  Value* Float(DType dtype, double number);

  // An elementwise op or a `…Wraps` op on scalars of one dtype.
  Value* Apply(Op op, const Values& operands);
  Value* Cast(Value* scalar, DType dtype);
  // Narrows the range of an integer. The caller must know that the value lies in it here.
  Value* Assume(Value* integer, Interval range);

  Value* Add(Value* left, Value* right) { return Apply(Op::kAdd, {left, right}); }
  Value* Subtract(Value* left, Value* right) { return Apply(Op::kSubtract, {left, right}); }
  Value* Multiply(Value* left, Value* right) { return Apply(Op::kMultiply, {left, right}); }
  Value* Minimum(Value* left, Value* right) { return Apply(Op::kMinimum, {left, right}); }
  Value* Maximum(Value* left, Value* right) { return Apply(Op::kMaximum, {left, right}); }
  Value* Equal(Value* left, Value* right) { return Apply(Op::kEqual, {left, right}); }
  Value* Less(Value* left, Value* right) { return Apply(Op::kLess, {left, right}); }
  Value* LessEqual(Value* left, Value* right) { return Apply(Op::kLessEqual, {left, right}); }
  Value* And(Value* left, Value* right) { return Apply(Op::kAnd, {left, right}); }
  Value* Or(Value* left, Value* right) { return Apply(Op::kOr, {left, right}); }
  Value* Not(Value* condition) { return Apply(Op::kInvert, {condition}); }
  Value* Select(Value* condition, Value* if_true, Value* if_false) {
    return Apply(Op::kSelect, {condition, if_true, if_false});
  }
  // A select on a condition that no branch predictor can learn, so it must not become a branch.
  Value* UnpredictableSelect(Value* condition, Value* if_true, Value* if_false) {
    return Pure(Op::kSelect, {condition, if_true, if_false}, if_true->type,
                SelectAttributes{.is_unpredictable = true});
  }
  Value* Product(const Values& factors);

  // Appends a pure node, unless an equal one dominates this point. Returns the result of either.
  Value* Pure(Op op, const Values& operands, Type type, const Attributes& attributes);
  Value* Pure(Op op, const Values& operands, Type type);
  // Appends a node as it is, with no folding and no results yet.
  Node* Append(Op op, Values operands);

  // Whether the condition is the constant true, or a check of it dominates this point.
  bool IsKnown(Value* condition) const;
  void Check(Value* condition, Exit* exit);

  // `JoinRegions` merges paths of control. An open region is one with no terminator yet. Each is
  // ended with a break to a new block, and the builder continues after that block. The block goes
  // in `scope` if that is given, and otherwise in the innermost region that holds them all. If that
  // region was itself open, its end moves into the block. The caller adds the block's results and
  // the operands of the breaks.
  struct Join {
    Node* block;
    std::vector<Node*> breaks;
  };
  Join JoinRegions(const std::vector<Region*>& open_regions, Region* scope = nullptr);

 private:
  Graph* graph_;
  Region* region_;
  int location_ = 0;
  absl::flat_hash_map<size_t, std::vector<Node*>> pure_nodes_;
  absl::flat_hash_map<Value*, std::vector<Node*>> checks_;
};

}  // namespace stillframe::ir
