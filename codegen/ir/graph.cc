#include "codegen/ir/graph.h"

#include <bit>
#include <utility>

namespace stillframe::ir {

Type Type::Array(DType dtype, Values shape, const Layout& layout) {
  Type type = {TypeKind::kArray, dtype, std::move(shape), layout};
  type.layout.order = Without(layout.order, type.UnitAxes());
  const size_t moving_axes = type.layout.order.size();
  if (moving_axes == 0 || (moving_axes == 1 && layout.packing == Packing::kUnitInner)) {
    type.layout.packing = Packing::kContiguous;
  }
  return type;
}

AxisSet Type::UnitAxes() const {
  AxisSet axes = 0;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis]->Is(1)) axes |= AxisBit(axis);
  }
  return axes;
}

bool Type::IsCContiguous() const {
  return layout == Layout{Without(COrder(rank()), UnitAxes()), Packing::kContiguous};
}

bool Type::IsFortranContiguous() const {
  return layout == Layout{Without(FortranOrder(rank()), UnitAxes()), Packing::kContiguous};
}

bool Type::SameClassAs(const Type& other) const {
  return kind == other.kind && dtype == other.dtype && rank() == other.rank() &&
         UnitAxes() == other.UnitAxes() && layout == other.layout;
}

AxisSet BroadcastAxes(const Type& type) {
  AxisSet axes = AllAxes(type.rank()) & ~type.UnitAxes();
  for (const int axis : type.layout.order) axes &= ~AxisBit(axis);
  return axes;
}

Interval Interval::Of(DType dtype) {
  if (dtype == DType::kBool) return {0, 1};
  const Int128 count = Int128{1} << (8 * SizeOf(PartOf(dtype)));
  return IsUnsigned(dtype) ? Interval{0, count - 1} : Interval{-count / 2, (count / 2) - 1};
}

double Value::AsDouble() const {
  return IsFloat(dtype()) ? std::bit_cast<double>(bits) : static_cast<double>(range.low);
}

void Node::Become(Op new_op, Values new_operands) {
  op = new_op;
  operands = std::move(new_operands);
  attributes = DefaultAttributes(op);
}

bool Node::UsesHostLoop() const {
  return IsMathFunction(op) &&
         ir::UsesHostLoop(op, result()->dtype(), Get<MathAttributes>().is_approximate);
}

bool Node::IsSimplePower() const {
  return op == Op::kCallMath && Get<MathCallAttributes>().function == "pow" &&
         result()->dtype() == DType::kFloat64 && operands[1]->is_constant() &&
         IsSimpleExponent(operands[1]->AsDouble());
}

void Region::Append(Node* node) {
  node->parent = this;
  node->index = static_cast<int>(nodes.size());
  nodes.push_back(node);
}

void Region::SetNodes(const std::vector<Node*>& new_nodes) {
  nodes.clear();
  for (Node* node : new_nodes) Append(node);
}

Region* Graph::NewRegion(Node* parent) {
  Region* region = &regions_.emplace_back();
  region->parent = parent;
  if (parent != nullptr) parent->regions.push_back(region);
  return region;
}

Node* Graph::NewNode(Op op) {
  Node* node = &nodes_.emplace_back();
  node->Become(op, {});
  return node;
}

Value* Graph::NewValue(Type type) {
  Value* value = &values_.emplace_back();
  value->range = Interval::Of(type.dtype);
  value->type = std::move(type);
  return value;
}

Value* Graph::AddParameter(Region* region, Type type) {
  Value* value = region->parameters.emplace_back(NewValue(std::move(type)));
  value->region = region;
  return value;
}

Value* Graph::AddResult(Node* node, Type type) {
  Value* value = node->results.emplace_back(NewValue(std::move(type)));
  value->node = node;
  return value;
}

Value* Graph::Constant(DType dtype, int64_t bits) {
  Value*& constant = constants_[{dtype, bits}];
  if (constant == nullptr) {
    constant = NewValue(Type::Scalar(dtype));
    constant->bits = bits;
    const Int128 number = IsUnsigned(dtype) ? Int128{static_cast<uint64_t>(bits)} : Int128{bits};
    constant->range = {number, number};
  }
  return constant;
}

Snapshot* Graph::NewSnapshot(std::vector<Value*> values) {
  return &snapshots.emplace_back(Snapshot{static_cast<int>(snapshots.size()), std::move(values)});
}

Exit* Graph::NewExit(Cause cause, Snapshot* snapshot, int location) {
  const int id = static_cast<int>(exits.size());
  return &exits.emplace_back(
      Exit{.id = id, .cause = std::move(cause), .snapshot = snapshot, .location = location});
}

int Graph::Locate(const SourceLocation& location) {
  const auto [entry, added] = location_ids_.emplace(location, locations.size());
  if (added) locations.push_back(location);
  return entry->second;
}

size_t SlotCount(absl::Span<Value* const> values) {
  size_t count = 0;
  for (const Value* value : values) count += SlotsOf(value->dtype());
  return count;
}

void Walk(const Region& region, absl::FunctionRef<void(Node*)> visit) {
  for (Node* node : region.nodes) {
    visit(node);
    for (const Region* inner : node->regions) Walk(*inner, visit);
  }
}

void ForEachOwnUse(const Node& node, absl::FunctionRef<void(Value*)> visit) {
  for (Value* operand : node.operands) {
    visit(operand);
    if (operand->buffer != nullptr) visit(operand->buffer);
  }
  for (const Value* result : node.results) {
    for (Value* extent : result->type.shape) {
      if (extent->node != &node) visit(extent);
    }
  }
}

void ForEachUse(const Node& node, absl::FunctionRef<void(Value*)> visit) {
  ForEachOwnUse(node, visit);
  if (node.exit == nullptr) return;
  for (Value* value : node.exit->snapshot->values) visit(value);
}

bool DominatesEnd(const Node& node, const Region* region) {
  if (node.parent == region) return true;
  for (const Node* holder = region->parent; holder != nullptr; holder = holder->parent->parent) {
    if (holder->parent == node.parent) return node.index < holder->index;
  }
  return false;
}

bool Encloses(const Region* outer, const Region* inner) {
  while (inner != outer && inner->parent != nullptr) inner = inner->parent->parent;
  return inner == outer;
}

}  // namespace stillframe::ir
