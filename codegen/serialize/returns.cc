#include "codegen/serialize/returns.h"

#include <algorithm>

#include "codegen/ir/arrays.h"
#include "codegen/ir/editing.h"

namespace stillframe::serialize {
namespace {

using ir::Node;
using ir::Op;
using ir::Value;

[[noreturn]] void RefuseDifference(const Node& later) {
  throw Unportable{later.exit->location, "its results differ in type from one path to another",
                   "Give each result one dtype and one number of axes, from before any loop."};
}

class ReturnMerger {
 public:
  ReturnMerger(ir::Graph& graph, std::vector<Node*> returns)
      : graph_(graph), builder_(&graph), returns_(std::move(returns)) {
    block_ = graph.NewNode(Op::kBlock);
    graph.NewRegion(block_)->SetNodes(graph.body()->nodes);
    graph.body()->SetNodes({block_});
  }

  Json Run(const std::vector<const Json*>& trees) {
    Json tree = Merge(trees);
    ir::Exit* exit = returns_[0]->exit;
    for (Node* node : returns_) {
      node->Become(Op::kBreak, node->operands);
      node->target = block_;
      node->exit = nullptr;
    }
    exit->snapshot = graph_.NewSnapshot(values_);
    builder_.SetRegion(graph_.body());
    builder_.Append(Op::kExit, {})->exit = exit;
    return tree;
  }

 private:
  static bool IsLeaf(const Json& tree) { return tree.contains("value") || tree.contains("python"); }

  // Whether a Python number can be converted to the dtype. An int that is not constant may be
  // rounded to a float, as it would be if a sum began with it.
  bool Fits(Value& number, DType dtype) {
    if (!IsInexact(dtype)) return number.range.Within(ir::Interval::Of(dtype));
    if (!number.is_constant())
      return !IsInexact(number.dtype()) || PartOf(dtype) == DType::kFloat64;
    const Value* back = builder_.Cast(builder_.Cast(&number, PartOf(dtype)), number.dtype());
    return back == &number;
  }

  Json Merge(const std::vector<const Json*>& trees) {
    const Json& first = *trees[0];
    const bool has_items = first.is_object() && first.front().is_array();
    for (size_t path = 0; path < trees.size(); ++path) {
      const Json& own = *trees[path];
      const bool agrees = has_items ? own.contains(first.begin().key()) &&
                                          own.front().size() == first.front().size()
                                    : own == first || (IsLeaf(own) && IsLeaf(first));
      if (!agrees) RefuseDifference(*returns_[path]);
    }
    if (!has_items) return IsLeaf(first) ? MergeLeaf(trees) : first;
    Json merged = first;
    for (size_t i = 0; i < first.front().size(); ++i) {
      std::vector<const Json*> items;
      for (const Json* tree : trees) items.push_back(&tree->front()[i]);
      merged.front()[i] = Merge(items);
    }
    return merged;
  }

  Json MergeLeaf(const std::vector<const Json*>& leaves) {
    ir::Values values;
    size_t leader = 0;
    const auto strength = [&](size_t path) {
      return std::tuple(IsInexact(values[path]->dtype()), values[path]->dtype() != DType::kBool,
                        leaves[path]->contains("value"));
    };
    for (size_t path = 0; path < leaves.size(); ++path) {
      values.push_back(returns_[path]->exit->snapshot->values[leaves[path]->front().get<size_t>()]);
      if (strength(path) > strength(leader)) leader = path;
    }
    const ir::Type type = values[leader]->type;
    const bool are_alike = std::ranges::all_of(
        values, [&](const Value* value) { return value->type.SameClassAs(type); });
    for (size_t path = 0; path < values.size() && !are_alike; ++path) {
      Value*& value = values[path];
      if (value->type.kind != type.kind || value->type.rank() != type.rank() ||
          (value->dtype() != type.dtype &&
           (leaves[path]->contains("value") || !Fits(*value, type.dtype))))
        RefuseDifference(*returns_[path]);
      InsertBefore(builder_, *returns_[path], [&] {
        value = value->is_array() ? Packed(value, values) : builder_.Cast(value, type.dtype);
      });
    }
    values_.push_back(Join(values));
    return {{leaves[leader]->begin().key(), values_.size() - 1}};
  }

  // Makes a copy in C order. An axis keeps the constant length 1 only if it has that on all paths.
  Value* Packed(Value* array, const ir::Values& all) {
    ir::Values shape = array->type.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis]->Is(1) && !std::ranges::all_of(all, [axis](const Value* other) {
            return other->type.shape[axis]->Is(1);
          }))
        shape[axis] = Opaque(builder_, shape[axis]);
    }
    ir::Exit* exit = graph_.NewExit({Reason::kStoredFailure, ""}, graph_.NewSnapshot({}), 0);
    return Map(builder_, Op::kCast, {array}, array->dtype(), shape, ir::COrder(array->type.rank()),
               exit);
  }

  Value* Join(const ir::Values& values) {
    Value* first = values[0];
    if (std::ranges::count(values, first) == std::ssize(values) &&
        (first->is_constant() || first->region == graph_.body()))
      return first;
    ir::Type type = first->type;
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      ir::Values extents;
      for (const Value* value : values) extents.push_back(value->type.shape[axis]);
      type.shape[axis] = Join(extents);
    }
    for (size_t path = 0; path < values.size(); ++path)
      returns_[path]->operands.push_back(values[path]);
    return graph_.AddResult(block_, std::move(type));
  }

  ir::Graph& graph_;
  ir::Builder builder_;
  std::vector<Node*> returns_;
  Node* block_;
  std::vector<Value*> values_;
};

}  // namespace

Json MergeReturns(ir::Graph& graph, const std::map<int, Json>& trees) {
  std::vector<Node*> returns;
  std::vector<const Json*> own;
  const ir::Exit* failure = nullptr;
  Walk(*graph.body(), [&](Node* node) {
    if (node->op != Op::kExit) return;
    if (node->exit->kind != ir::ExitKind::kReturn) {
      failure = node->exit;
      return;
    }
    returns.push_back(node);
    own.push_back(&trees.at(node->exit->id));
  });
  if (returns.empty())
    throw Unportable{
        failure != nullptr ? failure->location : 0,
        "it never returns" + (failure != nullptr ? ": " + failure->cause.Message() : ""),
        "Check the inputs' shapes and dtypes."};
  if (returns[0]->parent != graph.body()) return ReturnMerger(graph, returns).Run(own);
  return *own[0];
}

}  // namespace stillframe::serialize
