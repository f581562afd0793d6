#include "codegen/transforms/autodiff/squares.h"

#include "codegen/ir/editing.h"
#include "codegen/transforms/autodiff/activity.h"
#include "codegen/transforms/autodiff/writer.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

bool IsMathCall(const Node& node, std::string_view name) {
  return node.op == Op::kCallMath && node.Get<MathCallAttributes>().function == name;
}

// The `c` of a product `c * y * y`, or null.
Value* CoefficientOfSquare(const Node& product) {
  const Node* first = product.operands[0]->node;
  if (first == nullptr || first->op != Op::kMultiply) return nullptr;
  if (first->operands[1] == product.operands[1]) return first->operands[0];
  return first->operands[0] == product.operands[1] ? first->operands[1] : nullptr;
}

// Whether the node is a square, a multiple of one, or a power whose exponent may turn out to be 2.
bool MaySquare(const Node& node) {
  if (node.op == Op::kMultiply)
    return node.operands[0] == node.operands[1] || CoefficientOfSquare(node) != nullptr;
  if (node.op != Op::kPower && !IsMathCall(node, "pow")) return false;
  const Value* exponent = node.operands[1];
  return IsFloat(exponent->dtype()) && (!exponent->is_constant() || exponent->AsDouble() == 2);
}

class SquareSmoother {
 public:
  explicit SquareSmoother(Writer& writer)
      : writer_(writer),
        builder_(writer.builder),
        activity_(writer.request.span, writer.request.leaves, writer.request.result) {}

  void Smooth(Node& square) {
    if (!MaySquare(square) || !IsUnwritten(square.operands[0])) return;
    Value* base = square.operands[square.op == Op::kMultiply ? 1 : 0];
    Value* smooth = SquareWithoutRoot(base, tuning::kMostScalings);
    if (smooth == nullptr) return;
    if (base != square.operands[0]) {
      smooth = After(*square.operands[0]->node,
                     [&] { return Of(CoefficientOfSquare(square)) * Of(smooth); });
    }
    Values choice;
    InsertBefore(builder_, square, [&] {
      builder_.SetLocation(square.location);
      writer_.AdoptExitOf(square);
      Node* plain = Cloner(builder_, [](const Node&) { return false; }).Clone(square);
      plain->is_quiet = square.is_quiet;
      plain->is_repeated = square.is_repeated;
      Formula applies = Of(base)(Op::kEqual, 0.0)(Op::kAnd, Of(smooth)(Op::kEqual, 0.0));
      if (square.op != Op::kMultiply)
        applies = applies(Op::kAnd, Of(square.operands[1])(Op::kEqual, 2.0));
      choice = {applies.value(), smooth, plain->result()};
    });
    square.Become(Op::kSelect, choice);
    square.label.clear();
  }

 private:
  Formula Of(Value* value) const { return {writer_, value}; }
  Formula Squared(Value* value) const { return Of(value) * Of(value); }

  bool IsUnwritten(const Value* value) const {
    return value->node != nullptr && activity_.IsActive(value) && !activity_.IsOutside(value) &&
           activity_.FamilyOf(value).writes.empty();
  }

  // Computes something right after the node, since its operands may be written later.
  Value* After(const Node& node, absl::FunctionRef<Formula()> compute) {
    Value* computed = nullptr;
    InsertBefore(builder_, NodeAfter(node), [&] {
      builder_.SetLocation(node.location);
      writer_.AdoptExitOf(node);
      computed = compute().value();
    });
    return computed;
  }

  // Computes the square of a length without taking a root. Returns null for any other value.
  Value* SquareWithoutRoot(const Value* value, int scalings) {
    if (!IsUnwritten(value)) return nullptr;
    const Node& node = *value->node;
    const Values& operands = node.operands;
    // Adding zero makes a copy, and turns -0 into the +0 that a square is.
    if (node.op == Op::kSqrt) return After(node, [&] { return Of(operands[0]) + 0.0; });
    if (node.op == Op::kAbsolute || node.op == Op::kHypot || IsMathCall(node, "hypot") ||
        IsMathCall(node, "norm")) {
      return After(node, [&] {
        Formula sum = Squared(operands[0]);
        for (size_t i = 1; i < operands.size(); ++i) sum = sum + Squared(operands[i]);
        return sum;
      });
    }
    const bool scales = node.op == Op::kMultiply || node.op == Op::kDivide ||
                        (node.op == Op::kCast && !CutsGradient(node));
    if (!scales || scalings == 0) return nullptr;
    for (size_t i = 0; i < (node.op == Op::kMultiply ? 2U : 1U); ++i) {
      Value* inner = SquareWithoutRoot(operands[i], scalings - 1);
      if (inner == nullptr) continue;
      return After(node, [&] {
        if (node.op == Op::kCast) return Of(writer_.Cast(inner, value->dtype()));
        const Formula factor = Of(operands[1 - i]);
        return Of(inner)(node.op, factor)(node.op, factor);
      });
    }
    return nullptr;
  }

  Writer& writer_;
  Builder& builder_;
  const Activity activity_;
};

}  // namespace

void SmoothSquaresOfLengths(Builder& builder, const GradientRequest& request) {
  std::vector<Node*> squares;
  const auto note = [&](Node* node) {
    if (MaySquare(*node)) squares.push_back(node);
  };
  for (Node* node : request.span.nodes()) {
    note(node);
    for (const Region* region : node->regions) Walk(*region, note);
  }
  if (squares.empty()) return;
  const int location = builder.location();
  Writer writer(builder, request);
  SquareSmoother smoother(writer);
  for (Node* square : squares) smoother.Smooth(*square);
  builder.SetLocation(location);
}

}  // namespace stillframe::ir
