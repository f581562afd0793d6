#include "codegen/passes/expand_products.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "codegen/analysis/aliases.h"
#include "codegen/ir/arrays.h"

namespace stillframe::ir {
namespace {

// If the node is a suitable product of a matrix and a vector, the matrix's index among the
// operands. Otherwise it is -1.
int MatrixOf(const Node& node) {
  if (node.op != Op::kMatmul || node.Get<MatmulAttributes>().dot != runtime::DotKind::kNone ||
      node.operands[0]->type.rank() != 2 || node.result()->type.rank() != 1)
    return -1;
  const int side = Contains(node.Get<MatmulAttributes>().dropped_axes, 0) ? 1 : 0;
  const Type& matrix = node.operands[side]->type;
  const bool suits = (matrix.dtype == DType::kFloat32 || matrix.dtype == DType::kFloat64) &&
                     matrix.layout.order.size() == 2 &&
                     matrix.layout.packing != Packing::kStrided &&
                     node.operands[1 - side]->type.layout.order.size() == 1;
  return suits ? side : -1;
}

void Expand(Builder& builder, Node& node, int side) {
  builder.SetLocation(node.location);
  Value* matrix = node.operands[side];
  const int summed = 1 - side;
  ViewMap map = ViewMap::Identity(builder, matrix);
  map.axes[summed].source_axis = side;
  map.axes[side] = {ViewMap::kNewAxis, builder.Int(0), matrix->type.shape[side]};
  Value* vector = View(builder, node.operands[1 - side], map);
  Value* terms = Map(builder, Op::kMultiply, {matrix, vector}, matrix->dtype(), matrix->type.shape,
                     matrix->type.layout.order, node.exit);
  terms->node->label = node.label;
  terms->node->is_quiet = node.is_quiet;
  node.Become(Op::kReduce, {terms});
  node.attributes =
      ReduceAttributes{.combine = Op::kAdd, .axes = AxisBit(summed), .regroups = true};
}

void ExpandIn(Builder& builder, Region& region) {
  absl::flat_hash_map<const Value*, int> passes;
  for (const Node* node : region.nodes) {
    for (Region* inner : node->regions) ExpandIn(builder, *inner);
    if (const int side = MatrixOf(*node); side >= 0) ++passes[RootOf(node->operands[side])];
    if (node->op == Op::kAssign && node->operands[0]->type.rank() == 2)
      ++passes[RootOf(node->operands[0])];
  }
  builder.SetRegion(&region);
  for (Node* node : std::exchange(region.nodes, {})) {
    if (const int side = MatrixOf(*node); side >= 0) {
      const Value* root = RootOf(node->operands[side]);
      const Node* maker = root->node;
      const bool is_fresh =
          maker != nullptr && maker->IsMap() && maker->exit->snapshot == node->exit->snapshot;
      if (is_fresh || passes[root] > 1) Expand(builder, *node, side);
    }
    region.Append(node);
  }
}

// Expands a product of any rank. The array of terms has the batch axes, and then the rows, the
// summed axis and the columns.
void ExpandWhole(Builder& builder, Node& node) {
  builder.SetLocation(node.location);
  const int rows = node.operands[0]->type.rank() - 2;
  Values shape = node.operands[0]->type.shape;
  shape.push_back(node.operands[1]->type.shape.back());
  Values factors;
  for (const int missing : {rows + 2, rows}) {
    Value* operand = node.operands[factors.size()];
    ViewMap map = ViewMap::Identity(builder, operand);
    map.axes.insert(map.axes.begin() + missing,
                    {ViewMap::kNewAxis, builder.Int(0), shape[missing]});
    factors.push_back(View(builder, operand, map));
  }
  const AxisSet dropped = node.Get<MatmulAttributes>().dropped_axes;
  const AxisSet summed =
      AxisBit(rows + 1) | (dropped & AxisBit(rows)) | ((dropped & AxisBit(rows + 1)) << 1);
  node.Become(Op::kReduce, {Map(builder, Op::kMultiply, factors, factors[0]->dtype(), shape,
                                COrder(rows + 3), node.exit)});
  node.attributes = ReduceAttributes{Op::kAdd, summed};
}

void ExpandIntegersIn(Builder& builder, Region& region) {
  for (Node* node : std::exchange(region.nodes, {})) {
    for (Region* inner : node->regions) ExpandIntegersIn(builder, *inner);
    builder.SetRegion(&region);
    if (node->op == Op::kMatmul && !IsInexact(node->result()->dtype()) &&
        node->operands[0]->type.rank() < kMaxRank)
      ExpandWhole(builder, *node);
    region.Append(node);
  }
}

}  // namespace

void ExpandProducts(Graph& graph) {
  Builder builder(&graph);
  (graph.is_for_npu ? ExpandIntegersIn : ExpandIn)(builder, *graph.body());
}

}  // namespace stillframe::ir
