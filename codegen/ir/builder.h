// Appends nodes to a graph, folding and sharing them as they are made.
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
  // For a condition that no processor can predict.
  Value* SelectAtRandom(Value* condition, Value* if_true, Value* if_false) {
    return Pure(Op::kSelect, {condition, if_true, if_false}, if_true->type,
                SelectAttributes{.is_unpredictable = true});
  }
  Value* Product(const Values& factors);

  // Returns the result of an equal node if one is visible here.
  Value* Pure(Op op, const Values& operands, Type type, const Attributes& attributes);
  Value* Pure(Op op, const Values& operands, Type type);
  Node* Append(Op op, Values operands);

  // Whether the condition is true by itself, or has been checked on the way here.
  bool IsKnown(Value* condition) const;
  void Check(Value* condition, Exit* exit);

  // Ends each of the open regions with a break to a new block, and continues after it. The block
  // stands in `scope` if that is given, and otherwise in the innermost region that holds them all.
  // The caller adds the results and the breaks' operands. If the region that now holds the block
  // was itself open, its end has moved into the block's region.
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
