// Implements forward-mode differentiation, which is `PushForward` in gradient.h.
//
// Each active value gets a tangent of the same type, which follows it through views, writes and
// jumps. The tangent is computed right beside the value, so no tape is needed.
#include "codegen/ir/editing.h"
#include "codegen/transforms/autodiff/activity.h"
#include "codegen/transforms/autodiff/cofactors.h"
#include "codegen/transforms/autodiff/node_rules.h"
#include "codegen/transforms/autodiff/partials.h"
#include "codegen/transforms/autodiff/private_copies.h"

namespace stillframe::ir {
namespace {

class Tangents {
 public:
  Tangents(Writer& writer, const Values& directions)
      : writer_(writer),
        builder_(writer.builder),
        activity_(writer.request.span, writer.request.leaves, writer.request.result) {
    const GradientRequest& request = writer.request;
    const std::vector<Node*> nodes = request.span.nodes();
    InsertBefore(builder_, *nodes[0], [&] {
      for (size_t i = 0; i < directions.size(); ++i) Define(request.leaves[i], directions[i]);
      for (const Activity::Family* family : activity_.families()) {
        for (Value* root : family->roots) {
          if (activity_.IsOutside(root) && activity_.IsActive(root) && !activity_.IsLeaf(root))
            Define(root, nullptr);
        }
      }
    });
    Visit(nodes);
  }

  // Returns the value's tangent, which is a scalar zero if the value is not active.
  Value* Of(Value* value) {
    if (!activity_.IsActive(value)) return builder_.Float(value->dtype(), 0);
    if (!value->is_array() || value == activity_.RootOf(value)) return tangents_.at(value);
    Values operands = value->node->operands;
    operands[0] = Of(operands[0]);
    return builder_.Pure(value->node->op, operands, value->type, value->node->attributes);
  }

 private:
  void Define(const Value* value, Value* tangent) {
    if (tangent == nullptr) tangent = builder_.Float(value->dtype(), 0);
    tangents_[value] = value->is_array() ? writer_.Twin(tangent, value->type) : tangent;
  }

  void Visit(const std::vector<Node*>& nodes) {
    for (Node* node : nodes) {
      builder_.SetLocation(node->location);
      writer_.AdoptExitOf(*node);
      if (const Node* label = node->op == Op::kLoop ? node : node->target) PassOn(*node, *label);
      if (node->op == Op::kLoop || node->op == Op::kBlock) Receive(*node);
      for (const Region* region : node->regions) Visit(std::vector(region->nodes));
      if (!node->regions.empty() || node->target != nullptr || !activity_.IsActive(*node)) continue;
      RequireDerivative(*node);
      if (node->results.empty()) {
        InsertBefore(builder_, *node, [&] { Write(*node); });
      } else if (node == node->parent->nodes.back()) {
        Define(node->result(), Compute(*node));
      } else {
        InsertBefore(builder_, NodeAfter(*node), [&] { Define(node->result(), Compute(*node)); });
      }
    }
  }

  // Appends the tangents to a jump's operands. They are unknown to `activity_`, and so inactive.
  void PassOn(Node& jump, const Node& label) {
    InsertBefore(builder_, jump, [&] {
      for (size_t i = 0, count = jump.operands.size(); i < count; ++i) {
        if (activity_.IsActive(Received(label)[i])) jump.operands.push_back(Of(jump.operands[i]));
      }
    });
  }

  void Receive(Node& label) {
    for (const Value* value : Values(Received(label))) {
      if (!activity_.IsActive(value)) continue;
      tangents_[value] = label.op == Op::kLoop
                             ? builder_.graph().AddParameter(label.regions[0], value->type)
                             : builder_.graph().AddResult(&label, value->type);
    }
  }

  void Write(const Node& node) {
    Node* twin = builder_.Append(node.op, node.operands);
    InsertBefore(builder_, *twin, [&] {
      twin->operands.front() = Of(node.operands.front());
      twin->operands.back() = Of(node.operands.back());
    });
    twin->attributes = node.attributes;
    twin->exit = node.exit;
  }

  // Repeats the operation with one operand replaced. It must be linear in that operand.
  Value* With(const Node& node, size_t index, Value* operand) {
    Node* twin = Cloner(builder_, [](const Node&) { return false; }).Clone(node);
    twin->operands[index] = operand;
    return twin->result();
  }

  Value* Linear(const Node& node, size_t index) {
    return activity_.IsActive(node.operands[index]) ? With(node, index, Of(node.operands[index]))
                                                    : nullptr;
  }

  // Computes the tangent of the node's result. Null stands for zero.
  Value* Compute(const Node& node) {
    if (CutsGradient(node)) return nullptr;
    switch (node.op) {
      case Op::kNew:
        return nullptr;
      case Op::kGetElement:
      case Op::kGather:
        return Linear(node, 0);
      case Op::kCompress:
        return Linear(node, 1);
      case Op::kReduce:
        return Reduce(node);
      case Op::kCallCoreLoop:
        return Lapack(node);
      case Op::kMatmul:
      case Op::kSelect:
      case Op::kCast:
      case Op::kMultiplyAdd:
      case Op::kCube:
      case Op::kFourthPower:
      case Op::kComplex:
      case Op::kReal:
      case Op::kImaginary:
      case Op::kCount:
      case Op::kCallLoop:
      case Op::kCallMath:
      SF_CASES(SF_ARITHMETIC_OPS)
      SF_CASES(SF_MATH_OPS)
      SF_CASES(SF_PREDICATE_OPS)
        return SumOverOperands(node);
      // These have no floating-point result of their own, or `RequireDerivative` has refused them.
      case Op::kView:
      case Op::kReshape:
      case Op::kRestride:
      case Op::kStride:
      case Op::kOverlaps:
      case Op::kTape:
      case Op::kShadow:
      case Op::kAddWraps:
      case Op::kSubtractWraps:
      case Op::kMultiplyWraps:
      case Op::kPowerWraps:
      case Op::kFloatOfBits:
      case Op::kAssume:
      SF_CASES(SF_RUNTIME_OPS)
      SF_CASES(SF_CONTROL_OPS)
      SF_CASES(SF_LOWERED_OPS)
      case Op::kAssign:
      case Op::kSetElement:
        break;
    }
    throw NoDerivative{node.location, {Reason::kNoDerivative, Info(node.op).name}};
  }

  Value* SumOverOperands(const Node& node) {
    Value* sum = nullptr;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (!activity_.IsActive(node.operands[i])) continue;
      Value* term = node.op == Op::kMatmul
                        ? Linear(node, i)
                        : TimesPartial(writer_, node, i,
                                       writer_.Cast(Of(node.operands[i]), node.result()->dtype()),
                                       [](Value* value) { return value; });
      sum = writer_.Add(sum, term);
    }
    return sum;
  }

  Value* Reduce(const Node& node) {
    if (node.Get<ReduceAttributes>().combine == Op::kAdd || !activity_.IsActive(node.operands[0]))
      return Linear(node, 0);
    const Formula terms = TimesSlopesOfReduction(writer_, node, {writer_, Of(node.operands[0])},
                                                 node.operands[0], [&] { return node.result(); });
    Value* sum = With(node, 0, terms.value());
    sum->node->exit = writer_.exit();
    sum->node->Get<ReduceAttributes>().combine = Op::kAdd;
    return sum;
  }

  Value* Solve(const Node& node, Value* matrices) {
    Value* sides = Of(node.operands.back());
    Value* solution = node.result();
    if (activity_.IsActive(matrices)) {
      const int rank = matrices->type.rank();
      const AxisSet missing = solution->type.rank() < rank ? AxisBit(rank - 1) : 0;
      Value* moved = writer_.Product(Of(matrices), WithAxes(builder_, solution, rank, missing));
      sides = writer_.Apply(Op::kSubtract,
                            {sides, missing != 0 ? writer_.Sum(moved, missing, false) : moved});
    }
    return With(node, node.operands.size() - 1, writer_.AsArray(sides, solution->type));
  }

  Value* Lapack(const Node& node) {
    Value* matrices = node.operands[1 + node.Get<CoreLoopAttributes>().extent_count];
    Value* result = node.result();
    const CoreFunction function = node.Get<CoreLoopAttributes>().function;
    if (function == CoreFunction::kSolve) return Solve(node, matrices);
    if (!activity_.IsActive(matrices)) return nullptr;
    Value* change = Of(matrices);
    if (function == CoreFunction::kInverse)
      return writer_.Apply(Op::kNegative,
                           {writer_.Product(result, writer_.Product(change, result))});
    if (function == CoreFunction::kCholesky) {
      Value* inverse = Inverse(writer_, node, result);
      Value* half = LowerHalf(writer_, change);
      Value* whole = writer_.Add(half, writer_.Transposed(half));
      return writer_.Product(
          result,
          LowerHalf(writer_,
                    writer_.Product(inverse, writer_.Product(whole, writer_.Transposed(inverse)))));
    }
    const int rank = matrices->type.rank();
    Value* terms = writer_.Apply(
        Op::kMultiply, {Cofactors(writer_, node, node.operands[0], matrices, result), change});
    return writer_.Sum(terms, AxisBit(rank - 2) | AxisBit(rank - 1), false);
  }

  Writer& writer_;
  Builder& builder_;
  const Activity activity_;
  absl::flat_hash_map<const Value*, Value*> tangents_;
};

}  // namespace

Value* PushForward(Builder& builder, GradientRequest request, const Values& directions,
                   Values& kept) {
  Writer writer(builder, request);
  const int location = builder.location();
  MakePrivateCopies(writer, request, kept);
  Value* tangent = Tangents(writer, directions).Of(request.result);
  builder.SetLocation(location);
  writer.Fence();
  return request.result->is_array() ? writer.Copy(tangent, request.result->type) : tangent;
}

}  // namespace stillframe::ir
