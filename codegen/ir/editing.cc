#include "codegen/ir/editing.h"

#include <algorithm>

namespace stillframe::ir {

void InsertBefore(Builder& builder, const Node& node, absl::FunctionRef<void()> build) {
  Region* region = node.parent;
  const auto split = std::ranges::find(region->nodes, &node);
  // The later nodes are moved out, or the builder could reuse one that does not dominate its user.
  Region later;
  later.SetNodes({split, region->nodes.end()});
  region->nodes.erase(split, region->nodes.end());
  Region* const outer = builder.region();
  builder.SetRegion(region);
  build();
  for (Node* moved : later.nodes) region->Append(moved);
  builder.SetRegion(outer);
}

const Node& NodeAfter(const Node& node) { return *std::ranges::find(node.parent->nodes, &node)[1]; }

Value* Opaque(Builder& builder, Value* scalar) {
  return builder.graph().AddResult(builder.Append(Op::kCast, {scalar}), scalar->type);
}

const Values& Received(const Node& label) {
  return label.op == Op::kLoop ? label.regions[0]->parameters : label.results;
}

Value* Cloner::operator()(Value* value) const {
  const auto copy = values_.find(value);
  return copy != values_.end() ? copy->second : value;
}

Values Cloner::operator()(const Values& values) const {
  Values copies;
  for (Value* value : values) copies.push_back((*this)(value));
  return copies;
}

Type Cloner::operator()(Type type) const {
  type.shape = (*this)(type.shape);
  return type;
}

Value* Cloner::AddParameter(Region* region, const Value* original) {
  Value* copy = values_[original] = builder_.graph().AddParameter(region, (*this)(original->type));
  copy->range = original->range;
  return copy;
}

Value* Cloner::AddResult(Node* node, const Value* original) {
  Value* copy = values_[original] = builder_.graph().AddResult(node, (*this)(original->type));
  copy->range = original->range;
  return copy;
}

Node* Cloner::Clone(const Node& node) {
  Node* copy = labels_[&node] = builder_.Append(node.op, (*this)(node.operands));
  copy->attributes = node.attributes;
  copy->label = node.label;
  copy->exit = node.exit;
  copy->site = node.site;
  copy->is_quiet = true;  // The original has given its warnings.
  copy->location = node.location;
  if (node.target != nullptr) copy->target = labels_.at(node.target);
  for (const Region* region : node.regions) {
    builder_.SetRegion(builder_.graph().NewRegion(copy));
    for (const Value* parameter : region->parameters) AddParameter(builder_.region(), parameter);
    CloneNodes(*region);
  }
  builder_.SetRegion(copy->parent);
  for (const Value* result : node.results) AddResult(copy, result);
  return copy;
}

void Cloner::CloneNodes(const Region& region) {
  for (const Node* node : region.nodes) {
    if (node->op != Op::kReportIf && node->op != Op::kReportResult && !take_over_(*node))
      Clone(*node);
  }
}

}  // namespace stillframe::ir
