#include "codegen/ir/builder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/hash/hash.h"
#include "codegen/ir/fold.h"

namespace stillframe::ir {
namespace {

DType ResultDType(Op op, const Values& operands) {
  if (op == Op::kComplex) return ComplexOf(operands[0]->dtype());
  if (op == Op::kReal || op == Op::kImaginary) return PartOf(operands[0]->dtype());
  const OpClass op_class = Info(op).op_class;
  if (op == Op::kFloatOfBits) return DType::kFloat64;
  const bool is_test = op_class == OpClass::kPredicate || op_class == OpClass::kPure;
  return is_test ? DType::kBool : operands.back()->dtype();
}

// The index of the node of `outer` that contains `inner`, or the end if the two are the same.
size_t PositionIn(const Region* outer, const Region* inner) {
  if (inner == outer) return outer->nodes.size();
  while (inner->parent->parent != outer) inner = inner->parent->parent;
  return inner->parent->index;
}

}  // namespace

Value* Builder::Integer(DType dtype, Int128 number) {
  if (dtype == DType::kBool) return graph_->Constant(dtype, number != 0 ? 1 : 0);
  const int unused = 64 - (8 * SizeOf(dtype));
  const uint64_t high_aligned = static_cast<uint64_t>(number) << unused;
  return graph_->Constant(dtype, IsSigned(dtype) ? static_cast<int64_t>(high_aligned) >> unused
                                                 : static_cast<int64_t>(high_aligned >> unused));
}

Value* Builder::Float(DType dtype, double number) {
  if (IsComplex(dtype))
    return Apply(Op::kComplex, {Float(PartOf(dtype), number), Float(PartOf(dtype), 0)});
  if (dtype == DType::kFloat16) number = static_cast<_Float16>(number);
  if (dtype == DType::kFloat32) number = static_cast<float>(number);
  return graph_->Constant(dtype, std::bit_cast<int64_t>(number));
}

Value* Builder::Apply(Op op, const Values& operands) {
  const DType dtype = ResultDType(op, operands);
  if (Value* simpler = Simplify(*this, op, operands)) return simpler;
  const Interval range = RangeOf(op, operands, dtype);
  if (range.low == range.high) return Integer(dtype, range.low);
  Value* result = Pure(op, operands, Type::Scalar(dtype));
  result->range = range;
  return result;
}

Value* Builder::Cast(Value* scalar, DType dtype) {
  if (scalar->dtype() == dtype) return scalar;
  if (IsComplex(dtype) && !IsComplex(scalar->dtype()))
    return Apply(Op::kComplex, {Cast(scalar, PartOf(dtype)), Float(PartOf(dtype), 0)});
  if (Value* folded = FoldCast(*this, scalar, dtype)) return folded;
  Value* result = Pure(Op::kCast, {scalar}, Type::Scalar(dtype));
  if (!IsInexact(scalar->dtype()) && !IsInexact(dtype) && scalar->range.Within(result->range)) {
    result->range = scalar->range;
  }
  return result;
}

Value* Builder::Assume(Value* integer, Interval range) {
  range = {std::max(range.low, integer->range.low), std::min(range.high, integer->range.high)};
  // An empty range means that control never gets here.
  if (integer->range.Within(range) || range.low > range.high) return integer;
  if (range.low == range.high) return Integer(integer->dtype(), range.low);
  Value* result =
      Pure(Op::kAssume, {integer}, integer->type,
           AssumeAttributes{static_cast<int64_t>(range.low), static_cast<int64_t>(range.high)});
  result->range = range;
  return result;
}

Value* Builder::Product(const Values& factors) {
  Value* product = Int(1);
  for (Value* factor : factors) product = Multiply(product, factor);
  return product;
}

Value* Builder::Pure(Op op, const Values& operands, Type type) {
  return Pure(op, operands, std::move(type), DefaultAttributes(op));
}

Value* Builder::Pure(Op op, const Values& operands, Type type, const Attributes& attributes) {
  std::vector<Node*>& candidates = pure_nodes_[absl::HashOf(op, operands)];
  for (const Node* node : candidates) {
    if (node->op == op && node->operands == operands && node->attributes == attributes &&
        node->result()->type == type &&
        (!IsInexact(type.dtype) ||
         graph_->IsFastMath(node->location) == graph_->IsFastMath(location_)) &&
        DominatesEnd(*node, region_)) {
      return node->result();
    }
  }
  Node* node = candidates.emplace_back(Append(op, operands));
  node->attributes = attributes;
  return graph_->AddResult(node, std::move(type));
}

Node* Builder::Append(Op op, Values operands) {
  Node* node = graph_->NewNode(op);
  node->operands = std::move(operands);
  node->location = location_;
  region_->Append(node);
  return node;
}

bool Builder::IsKnown(Value* condition) const {
  if (condition->Is(1)) return true;
  const auto entry = checks_.find(condition);
  return entry != checks_.end() && std::ranges::any_of(entry->second, [this](const Node* check) {
           return DominatesEnd(*check, region_);
         });
}

void Builder::Check(Value* condition, Exit* exit) {
  Node* check = Append(Op::kCheck, {condition});
  check->exit = exit;
  checks_[condition].push_back(check);
}

Builder::Join Builder::JoinRegions(const std::vector<Region*>& open_regions, Region* scope) {
  if (scope == nullptr) scope = open_regions.front();
  for (const Region* open : open_regions) {
    while (!Encloses(scope, open)) scope = scope->parent->parent;
  }
  size_t first = scope->nodes.size();
  for (const Region* open : open_regions) first = std::min(first, PositionIn(scope, open));

  Join join = {graph_->NewNode(Op::kBlock), {}};
  for (Region* open : open_regions) {
    SetRegion(open);
    join.breaks.emplace_back(Append(Op::kBreak, {}))->target = join.block;
  }
  const auto split = scope->nodes.begin() + static_cast<ptrdiff_t>(first);
  graph_->NewRegion(join.block)->SetNodes({split, scope->nodes.end()});
  scope->nodes.resize(first);
  join.block->location = location_;
  scope->Append(join.block);
  SetRegion(scope);
  return join;
}

}  // namespace stillframe::ir
