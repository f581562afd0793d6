#include "codegen/transforms/autodiff/reverse_node.h"

#include <algorithm>

#include "codegen/ir/element_loops.h"
#include "codegen/transforms/autodiff/cofactors.h"
#include "codegen/transforms/autodiff/left_out_rows.h"
#include "codegen/transforms/autodiff/node_rules.h"
#include "codegen/transforms/autodiff/partials.h"

namespace stillframe::ir {
namespace {

class NodeReverser {
 public:
  NodeReverser(Sweep& sweep, Adjoints& adjoints, const Node& node)
      : activity_(sweep.activity),
        writer_(sweep.writer),
        builder_(writer_.builder),
        adjoints_(adjoints),
        primal_(adjoints.primal),
        node_(node) {}

  void Run() {
    RequireDerivative(node_);
    if (node_.op == Op::kAssign) return Assign();
    if (node_.op == Op::kSetElement) return SetElement();
    Value* adjoint = adjoints_.Take(node_.result());
    if (adjoint == nullptr || node_.op == Op::kNew || CutsGradient(node_)) return;
    switch (node_.op) {
      case Op::kGetElement:
        return AddAt(adjoints_.Mirror(node_.operands[0]), Indices(), adjoint);
      case Op::kGather:
        return Gather(adjoint);
      case Op::kCompress:
        return Compress(adjoint);
      case Op::kReduce:
        return Reduce(adjoint);
      case Op::kMatmul:
        return Matmul(adjoint);
      case Op::kCallCoreLoop:
        return Lapack(adjoint);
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
        return Elementwise(adjoint);
      case Op::kNew:
      case Op::kAssign:
      case Op::kSetElement:
        return;  // They are dealt with above.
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
        throw NoDerivative{node_.location, {Reason::kNoDerivative, Info(node_.op).name}};
    }
  }

 private:
  Value* Old(Value* value) { return primal_.Contents(value, node_); }
  Formula Of(Value* value) { return {writer_, value}; }
  Value* Whole(Value* adjoint) { return writer_.AsArray(adjoint, primal_(node_.result()->type)); }
  Values Indices() {
    return primal_(absl::MakeConstSpan(node_.operands).subspan(1, node_.operands[0]->type.rank()));
  }

  // Adds to an operand's adjoint. A scalar operand of a map gets the sum over all the elements, so
  // a scalar `adjoint` that stands for a whole array is expanded first.
  void Give(Value* operand, Value* adjoint, const Value* like) {
    if (adjoint == nullptr || !activity_.IsActive(operand)) return;
    adjoint = writer_.Cast(adjoint, operand->dtype());
    const bool spreads = like->is_array() && !operand->is_array();
    adjoints_.Add(operand, spreads ? writer_.AsArray(adjoint, primal_(like->type)) : adjoint);
  }

  void AddAt(Value* mirror, const Values& position, Value* term) {
    ir::SetElement(builder_, mirror, position,
                   builder_.Add(GetElement(builder_, mirror, position), term));
  }

  Value* At(Value* value, const Values& position) {
    return value->is_array() ? GetElement(builder_, value, position) : value;
  }

  void Elementwise(Value* adjoint) {
    absl::flat_hash_map<const Value*, Value*> primals;
    const auto old = [&](Value* value) {
      if (!primals.contains(value)) primals[value] = Old(value);
      return primals[value];
    };
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      if (activity_.IsActive(node_.operands[i]))
        Give(node_.operands[i], TimesPartial(writer_, node_, i, adjoint, old), node_.result());
    }
  }

  void Assign() {
    Value* target = node_.operands[0];
    Value* source = node_.operands[1];
    adjoints_.FlushToShadow(target);
    Value* mirror = adjoints_.Mirror(target);
    // In `a += b`, the adjoint of `a` passes through unchanged, so it is left in place.
    const Node* sum = source->node;
    const bool accumulates = sum != nullptr && sum->IsMap() &&
                             (sum->op == Op::kAdd || sum->op == Op::kSubtract) &&
                             sum->operands[0] == target && activity_.UseCount(source) == 1 &&
                             sum->parent == node_.parent && &NodeAfterSkippingPure(*sum) == &node_;
    if (accumulates) source = sum->operands[1];
    Value* adjoint = activity_.IsActive(source) ? writer_.Copy(mirror, mirror->type) : nullptr;
    writer_.Fence();
    if (!accumulates) writer_.Assign(mirror, builder_.Float(mirror->dtype(), 0));
    if (adjoint != nullptr)
      adjoints_.Add(source,
                    accumulates && sum->op == Op::kSubtract ? (-Of(adjoint)).value() : adjoint);
  }

  static const Node& NodeAfterSkippingPure(const Node& node) {
    auto next = std::ranges::find(node.parent->nodes, &node) + 1;
    while (!HasEffect((*next)->op)) ++next;
    return **next;
  }

  void SetElement() {
    adjoints_.FlushToShadow(node_.operands[0]);
    Value* mirror = adjoints_.Mirror(node_.operands[0]);
    const Values position = Indices();
    adjoints_.Add(node_.operands.back(), GetElement(builder_, mirror, position));
    ir::SetElement(builder_, mirror, position, builder_.Float(mirror->dtype(), 0));
  }

  void Gather(Value* adjoint) {
    if (!activity_.IsActive(node_.operands[0])) return;
    Value* mirror = adjoints_.Mirror(node_.operands[0]);
    Values indices;
    for (Value* index : absl::MakeConstSpan(node_.operands).subspan(1))
      indices.push_back(Old(index));
    ForEachPosition(builder_, primal_(node_.result()->type.shape), [&](const Values& position) {
      Values source;
      const auto* next = indices.begin();
      for (const int axis : node_.Get<GatherAttributes>().axes)
        source.push_back(axis == kIndexed ? At(*next++, position) : position[axis]);
      AddAt(mirror, source, At(adjoint, position));
    });
  }

  void Compress(Value* adjoint) {
    if (!activity_.IsActive(node_.operands[1])) return;
    Value* mirror = adjoints_.Mirror(node_.operands[1]);
    Value* mask = Old(node_.operands[0]);
    Nest(builder_, mirror->type.shape, COrder(mirror->type.rank()), {builder_.Int(0)},
         [&](const Values& position, const Values& done) {
           Value* is_taken = GetElement(builder_, mask, position);
           When(builder_, is_taken, [&] { AddAt(mirror, position, At(adjoint, done)); });
           return Values{builder_.Add(done[0], builder_.Cast(is_taken, DType::kInt64))};
         });
  }

  void Reduce(Value* adjoint) {
    Value* source = node_.operands[0];
    Formula g = Of(Unreduced(writer_, node_, adjoint, primal_(source->type.shape)));
    if (node_.Get<ReduceAttributes>().combine != Op::kAdd)
      g = TimesSlopesOfReduction(writer_, node_, g, Old(source),
                                 [&] { return Old(node_.result()); });
    adjoints_.Add(source, g.value());
  }

  void Matmul(Value* adjoint) {
    Value* left = node_.operands[0];
    Value* right = node_.operands[1];
    const int rank = left->type.rank();
    Value* g = WithAxes(builder_, Whole(adjoint), rank, node_.Get<MatmulAttributes>().dropped_axes);
    if (activity_.IsActive(left)) {
      Value* factor = WithoutLeftOutRows(writer_, Old(right), g, rank - 2);
      adjoints_.Add(left, writer_.Product(g, writer_.Transposed(factor)));
    }
    if (activity_.IsActive(right)) {
      Value* factor = WithoutLeftOutRows(writer_, Old(left), g, rank - 1);
      adjoints_.Add(right, writer_.Product(writer_.Transposed(factor), g));
    }
  }

  void Solve(Value* matrices, Value* sides, Value* g) {
    const Values extents = primal_(absl::MakeConstSpan(node_.operands)
                                       .subspan(1, node_.Get<CoreLoopAttributes>().extent_count));
    Value* pulled = CallLapack(writer_, node_, primal_(node_.operands[0]),
                               {writer_.Transposed(Old(matrices)), g}, extents, g->type);
    adjoints_.Add(sides, pulled);
    if (!activity_.IsActive(matrices)) return;
    const int rank = matrices->type.rank();
    const AxisSet missing = g->type.rank() < rank ? AxisBit(rank - 1) : 0;
    adjoints_.Add(matrices,
                  writer_.Product(
                      WithAxes(builder_, (-Of(pulled)).value(), rank, missing),
                      writer_.Transposed(WithAxes(builder_, Old(node_.result()), rank, missing))));
  }

  // Only the lower triangle of the input is read, so it gets the upper triangle's adjoint too.
  Value* Cholesky(Value* g) {
    Value* factor = Old(node_.result());
    Value* inverse = Inverse(writer_, node_, factor);
    Value* middle = LowerHalf(writer_, writer_.Product(writer_.Transposed(factor), g));
    Value* whole = writer_.Product(writer_.Transposed(inverse), writer_.Product(middle, inverse));
    return LowerHalf(writer_, writer_.Add(whole, writer_.Transposed(whole)));
  }

  void Lapack(Value* adjoint) {
    Value* matrices = node_.operands[1 + node_.Get<CoreLoopAttributes>().extent_count];
    Value* g = Whole(adjoint);
    const int rank = matrices->type.rank();
    const CoreFunction function = node_.Get<CoreLoopAttributes>().function;
    if (function == CoreFunction::kSolve) return Solve(matrices, node_.operands.back(), g);
    if (function == CoreFunction::kCholesky) return adjoints_.Add(matrices, Cholesky(g));
    if (function == CoreFunction::kInverse) {
      Value* inverse = writer_.Transposed(Old(node_.result()));
      return adjoints_.Add(matrices,
                           (-Of(writer_.Product(inverse, writer_.Product(g, inverse)))).value());
    }
    const Formula cofactors = Of(
        Cofactors(writer_, node_, primal_(node_.operands[0]), Old(matrices), Old(node_.result())));
    Value* seed = WithAxes(builder_, g, rank, AxisBit(rank - 2) | AxisBit(rank - 1));
    if (seed->is_array()) seed = BroadcastTo(builder_, seed, cofactors.value()->type.shape);
    adjoints_.Add(matrices, ZeroWhereAbsorbed(cofactors * Of(seed), {Of(seed)}).value());
  }

  const Activity& activity_;
  Writer& writer_;
  Builder& builder_;
  Adjoints& adjoints_;
  PrimalValues& primal_;
  const Node& node_;
};

}  // namespace

void ReverseNode(Sweep& sweep, Adjoints& adjoints, const Node& node) {
  if (!sweep.activity.IsActive(node)) return;
  sweep.writer.builder.SetLocation(node.location);
  NodeReverser(sweep, adjoints, node).Run();
}

}  // namespace stillframe::ir
