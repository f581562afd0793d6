#include "codegen/ir/verifier.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace stillframe::ir {
namespace {

bool Matches(const Values& given, const Values& wanted) {
  return std::ranges::equal(given, wanted, [](const Value* left, const Value* right) {
    return left->type.SameClassAs(right->type);
  });
}

bool IsScalar(const Value* value, DType dtype) { return value->type == Type::Scalar(dtype); }

bool ElementwiseTypesAgree(const Node& node) {
  const Type& result = node.result()->type;
  const DType dtype = node.operands.back()->dtype();
  if (node.op == Op::kCallLoop) return node.IsMap();
  if (node.op == Op::kGather)
    return node.IsMap() && dtype == DType::kInt64 && result.dtype == node.operands[0]->dtype();
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const Value* operand = node.operands[i];
    const bool is_condition = node.op == Op::kSelect && i == 0;
    if (operand->dtype() != (is_condition ? DType::kBool : dtype)) return false;
    if (operand->is_array() && (!node.IsMap() || operand->type.rank() != result.rank())) {
      return false;
    }
  }
  if (node.op == Op::kCast) return true;
  if (node.op == Op::kComplex) return PartOf(result.dtype) == dtype;
  if (node.op == Op::kReal || node.op == Op::kImaginary) return result.dtype == PartOf(dtype);
  if (IsComplex(dtype) && node.op != Op::kSelect) return false;
  return result.dtype == (Info(node.op).op_class == OpClass::kPredicate ? DType::kBool : dtype);
}

bool TypesAgree(const Node& node) {
  const Values& operands = node.operands;
  const int count = static_cast<int>(operands.size());
  switch (node.op) {
    SF_CASES(SF_ELEMENTWISE_OPS)
      return ElementwiseTypesAgree(node);
    case Op::kCheck:
    case Op::kIf:
    case Op::kReportIf:
      return IsScalar(operands[0], DType::kBool);
    case Op::kView:
      return count == 1 + operands[0]->type.rank() + node.result()->type.rank();
    case Op::kReshape:
      return operands[0]->type.IsCContiguous();
    case Op::kGetElement:
      return count == 1 + operands[0]->type.rank();
    case Op::kSetElement:
      return count == 2 + operands[0]->type.rank() &&
             IsScalar(operands.back(), operands[0]->dtype());
    case Op::kAssign:
      if (count != 2 && (count != 3 || operands[2]->dtype() != DType::kBool)) return false;
      [[fallthrough]];
    case Op::kMatmul:
      return operands[0]->dtype() == operands[1]->dtype() &&
             (!operands[1]->is_array() || operands[0]->type.rank() == operands[1]->type.rank());
    case Op::kLoop:
      return Matches(operands, node.regions[0]->parameters);
    case Op::kBreak:
      return node.target->op == Op::kBlock && Matches(operands, node.target->results);
    case Op::kContinue:
      return node.target->op == Op::kLoop && Matches(operands, node.target->regions[0]->parameters);
    case Op::kRestride:
    case Op::kStride:
    case Op::kOverlaps:
    case Op::kCompress:
    case Op::kCallCoreLoop:
    case Op::kNew:
    case Op::kReduce:
    case Op::kTape:
    case Op::kShadow:
    case Op::kReportResult:
    case Op::kHost:
    case Op::kIsFunction:
    case Op::kArguments:
    case Op::kConsumeFuel:
    case Op::kCheckNoWarning:
    case Op::kPoll:
    case Op::kVectorize:
    case Op::kParallelFor:
    case Op::kBlock:
    case Op::kExit:
    SF_CASES(SF_SCALAR_OPS)
    SF_CASES(SF_LOWERED_OPS)
      break;
  }
  return true;
}

// Whether the operation needs at least one operand, even if it is variadic.
bool NeedsAnOperand(Op op) {
  return IsPure(op) || op == Op::kGetElement || op == Op::kSetElement || op == Op::kAssign;
}

class Verifier {
 public:
  absl::Status Verify(const Graph& graph) {
    VerifyRegion(*graph.body());
    return problem_.empty() ? absl::OkStatus() : absl::InternalError(problem_);
  }

 private:
  void Require(bool holds, const Node& node, const char* complaint) {
    if (!holds && problem_.empty()) {
      problem_ = absl::StrCat("`", std::string(Info(node.op).name), "` ", complaint);
    }
  }

  void VerifyNode(const Node& node, bool is_last) {
    const OpInfo& info = Info(node.op);
    Require((info.op_class == OpClass::kTerminator) == is_last, node,
            is_last ? "ends a region but is no terminator" : "is not last in its region");
    Require(info.arity == kVariadic || std::cmp_equal(info.arity, node.operands.size()), node,
            "has the wrong number of operands");
    Require(node.attributes.index() == DefaultAttributes(node.op).index(), node,
            "has the attributes of another operation");
    Require((node.kernel != nullptr) == (node.op == Op::kLaunch), node,
            "has a kernel or lacks one");
    Require(!IsPure(node.op) || node.results.size() == 1, node, "must have one result");
    Require(!node.operands.empty() || !NeedsAnOperand(node.op), node, "has no operands");
    ForEachUse(node, [&](const Value* value) {
      Require(value->is_constant() || visible_.contains(value), node,
              "uses a value that is not visible");
    });
    if (node.op == Op::kBreak || node.op == Op::kContinue) {
      Require(node.target != nullptr && Encloses(node.target->regions[0], node.parent), node,
              "is outside its target");
    }
    if (node.op == Op::kCheck || node.op == Op::kExit) {
      Require(node.exit != nullptr, node, "has no exit");
    }
    if (!problem_.empty()) return;
    Require(!node.fused || node.IsMap() || node.op == Op::kReduce, node, "cannot be fused");
    Require(TypesAgree(node), node, "has operands of the wrong type");
  }

  void VerifyRegion(const Region& region) {
    if (region.nodes.empty() && problem_.empty()) problem_ = "a region is empty";
    visible_.insert(region.parameters.begin(), region.parameters.end());
    for (const Node* node : region.nodes) {
      Require(node->parent == &region, *node, "has the wrong parent");
      VerifyNode(*node, node == region.nodes.back());
      for (const Region* inner : node->regions) VerifyRegion(*inner);
      visible_.insert(node->results.begin(), node->results.end());
    }
    for (const Value* parameter : region.parameters) visible_.erase(parameter);
    for (const Node* node : region.nodes) {
      for (const Value* result : node->results) visible_.erase(result);
    }
  }

  absl::flat_hash_set<const Value*> visible_;
  std::string problem_;
};

}  // namespace

absl::Status Verify(const Graph& graph) { return Verifier().Verify(graph); }

}  // namespace stillframe::ir
