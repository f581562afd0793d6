#include "codegen/transforms/autodiff/left_out_rows.h"

#include <algorithm>

namespace stillframe::ir {
namespace {

bool HasMatrixProduct(const std::vector<Node*>& nodes) {
  return std::ranges::any_of(nodes, [](const Node* node) {
    return node->op == Op::kMatmul || std::ranges::any_of(node->regions, [](const Region* inner) {
             return HasMatrixProduct(inner->nodes);
           });
  });
}

}  // namespace

void ExpectNoNanFromProducts(Builder& builder, const GradientRequest& request,
                             const Values& gradients) {
  if (!request.expects_no_nan || !HasMatrixProduct(request.span.nodes())) return;
  Writer writer(builder, request);
  Value* has_nan = builder.Bool(false);
  for (Value* gradient : gradients) {
    if (const int rank = gradient->type.rank(); rank != 0) {
      gradient = writer.Sum(gradient, AllAxes(rank), /*keeps_axes=*/false);
    } else if (gradient->is_array()) {
      gradient = GetElement(builder, gradient, {});
    }
    has_nan = builder.Or(has_nan, builder.Apply(Op::kIsNan, {gradient}));
  }
  builder.Check(builder.Not(has_nan), request.new_exit(Reason::kGradientHasNan));
}

Value* WithoutLeftOutRows(Writer& writer, Value* factor, Value* adjoint, int axis) {
  if (writer.request.expects_no_nan) return factor;
  Value* weights =
      writer.Sum(writer.Apply(Op::kAbsolute, {adjoint}), AxisBit(axis), /*keeps_axes=*/true);
  const Formula weight(writer, BroadcastTo(writer.builder, weights, factor->type.shape));
  const Formula elements(writer, factor);
  return elements(Op::kIsFinite)(Op::kOr, weight(Op::kNotEqual, 0.0))
      .Choose(elements, elements.Beside(0))
      .value();
}

}  // namespace stillframe::ir
