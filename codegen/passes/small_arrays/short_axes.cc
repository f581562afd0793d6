#include "codegen/passes/small_arrays/short_axes.h"

#include <bit>

#include "codegen/ir/arrays.h"
#include "codegen/ir/kernel.h"
#include "codegen/passes/small_arrays/short_reduction.h"

namespace stillframe::ir {
namespace {

// The short axis that the node reduces, or -1 if the pass does not apply to it.
int ShortAxisOf(const Node& node) {
  if (node.op != Op::kReduce || !node.result()->is_array() || !HasKnownOrder(node)) return -1;
  const Type& source = node.operands[0]->type;
  const AxisSet axes = node.Get<ReduceAttributes>().axes & ~source.UnitAxes();
  if (!std::has_single_bit(axes) || IsComplex(source.dtype) || source.dtype == DType::kFloat16)
    return -1;
  const int axis = std::countr_zero(axes);
  return IsShortAxis(source.shape[axis]) ? axis : -1;
}

void ExpandAlong(Builder& builder, Node& node, int axis) {
  builder.SetLocation(node.location);
  Value* source = node.operands[0];
  const Type& type = node.result()->type;
  const auto combine = node.Get<ReduceAttributes>().combine;
  ViewMap map = ViewMap::Identity(builder, source);
  map.axes[axis].extent = builder.Int(1);
  for (int reduced = source->type.rank() - 1; reduced >= 0; --reduced) {
    if (type.rank() != source->type.rank() && Contains(node.Get<ReduceAttributes>().axes, reduced))
      map.axes.erase(map.axes.begin() + reduced);
  }
  if (node.label.empty()) node.label = "reduce";

  Values terms;
  for (int64_t index = 0; index < source->type.shape[axis]->bits; ++index) {
    map.offsets[axis] = builder.Int(index);
    terms.push_back(View(builder, source, map));
  }
  Value* identity = builder.graph().Constant(type.dtype, IdentityBits(combine, type.dtype));
  const Value* total = CombineInOrder(node, identity, terms, [&](Value* first, Value* second) {
    Value* so_far = Map(builder, combine, {first, second}, type.dtype, type.shape,
                        CompleteOrder(type.rank(), type.layout.order), node.exit);
    so_far->node->label = node.label;
    so_far->node->is_quiet = node.is_quiet;
    return so_far;
  });
  // The node takes the place of the last step, which is left dead.
  node.Become(combine, total->node->operands);
}

void ExpandShortIn(Builder& builder, Region& region) {
  for (Node* node : std::exchange(region.nodes, {})) {
    builder.SetRegion(&region);
    if (const int axis = ShortAxisOf(*node); axis >= 0) ExpandAlong(builder, *node, axis);
    region.Append(node);
    for (Region* inner : node->regions) ExpandShortIn(builder, *inner);
  }
}

}  // namespace

void ExpandShortReductions(Graph& graph) {
  Builder builder(&graph);
  ExpandShortIn(builder, *graph.body());
}

}  // namespace stillframe::ir
