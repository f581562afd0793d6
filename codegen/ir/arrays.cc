#include "codegen/ir/arrays.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace stillframe::ir {
namespace {

Layout ViewLayout(const Type& source, const ViewMap& map) {
  Layout layout;
  bool contiguous = source.layout.packing == Packing::kContiguous;
  bool unit_inner = false;
  // From the innermost axis outwards, a view stays contiguous while it takes whole axes; it may
  // then take a run of one axis, and single positions of the rest.
  bool whole_so_far = true;
  for (auto axis = source.layout.order.rbegin(); axis != source.layout.order.rend(); ++axis) {
    const auto* kept = std::ranges::find(map.axes, *axis, &ViewMap::Axis::source_axis);
    if (kept == map.axes.end() || kept->extent->Is(1) || kept->step->Is(0)) {
      whole_so_far = false;
      continue;
    }
    const bool dense = kept->step->Is(1);
    if (axis == source.layout.order.rbegin()) {
      unit_inner = dense && source.layout.packing != Packing::kStrided;
    }
    contiguous = contiguous && whole_so_far && dense;
    whole_so_far = whole_so_far && kept->extent == source.shape[*axis];
    layout.order.insert(layout.order.begin(), static_cast<int>(kept - map.axes.begin()));
  }
  if (!contiguous) layout.packing = unit_inner ? Packing::kUnitInner : Packing::kStrided;
  return layout;
}

Value* AppendFresh(Builder& builder, Op op, const Values& operands, Type type, Exit* exit) {
  Node* node = builder.Append(op, operands);
  node->exit = exit;
  return builder.graph().AddResult(node, std::move(type));
}

// The type of a new array that has this shape and order, less the `removed` axes.
Type ArrayWithout(DType dtype, const Values& shape, const Axes& order, AxisSet removed) {
  Values rest;
  Axes renumbered(shape.size());
  for (const int axis : Without(COrder(static_cast<int>(shape.size())), removed)) {
    renumbered[axis] = static_cast<int>(rest.size());
    rest.push_back(shape[axis]);
  }
  Axes rest_order = Without(order, removed);
  for (int& axis : rest_order) axis = renumbered[axis];
  return Type::Array(dtype, rest, {rest_order});
}

}  // namespace

ViewMap ViewMap::Identity(Builder& builder, const Value* source) {
  ViewMap map;
  for (int axis = 0; axis < source->type.rank(); ++axis) {
    map.offsets.push_back(builder.Int(0));
    map.axes.push_back({axis, builder.Int(1), source->type.shape[axis]});
  }
  return map;
}

ViewMap ViewMap::Of(const Node& view) {
  const auto* offsets = view.operands.begin() + 1;
  const auto* steps = offsets + view.operands[0]->type.rank();
  ViewMap map = {{offsets, steps}, {}};
  const Axes& source_axes = view.Get<ViewAttributes>().source_axes;
  for (size_t axis = 0; axis < source_axes.size(); ++axis)
    map.axes.push_back({source_axes[axis], steps[axis], view.result()->type.shape[axis]});
  return map;
}

Value* View(Builder& builder, Value* source, const ViewMap& map) {
  Values operands = {source};
  operands.insert(operands.end(), map.offsets.begin(), map.offsets.end());
  Axes source_axes;
  Values shape;
  for (const ViewMap::Axis& axis : map.axes) {
    operands.push_back(axis.step);
    source_axes.push_back(axis.source_axis);
    shape.push_back(axis.extent);
  }
  Type type = Type::Array(source->dtype(), shape, ViewLayout(source->type, map));
  return builder.Pure(Op::kView, operands, std::move(type), ViewAttributes{source_axes});
}

Value* Transpose(Builder& builder, Value* source, const Axes& permutation) {
  const ViewMap identity = ViewMap::Identity(builder, source);
  ViewMap map = {identity.offsets, {}};
  for (const int axis : permutation) map.axes.push_back(identity.axes[axis]);
  return View(builder, source, map);
}

Value* BroadcastTo(Builder& builder, Value* source, const Values& shape) {
  ViewMap map = ViewMap::Identity(builder, source);
  const size_t added = shape.size() - map.axes.size();
  bool changed = added != 0;
  map.axes.insert(map.axes.begin(), added, {ViewMap::kNewAxis, builder.Int(0), builder.Int(1)});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!map.axes[axis].extent->Is(1) || shape[axis]->Is(1)) continue;
    map.axes[axis] = {ViewMap::kNewAxis, builder.Int(0), shape[axis]};
    changed = true;
  }
  return changed ? View(builder, source, map) : source;
}

Value* Reshape(Builder& builder, Value* contiguous, const Values& shape) {
  const Layout layout = {COrder(static_cast<int>(shape.size()))};
  return builder.Pure(Op::kReshape, {contiguous}, Type::Array(contiguous->dtype(), shape, layout));
}

Value* Restride(Builder& builder, Value* source, DType dtype, Value* offset, const Values& shape,
                const Values& strides, const Layout& layout) {
  Values operands = {source, offset};
  operands.insert(operands.end(), strides.begin(), strides.end());
  return builder.Pure(Op::kRestride, operands, Type::Array(dtype, shape, layout));
}

Value* StrideOf(Builder& builder, Value* array, int axis) {
  return builder.Pure(Op::kStride, {array}, Type::Scalar(DType::kInt64), StrideAttributes{axis});
}

Value* Gather(Builder& builder, Value* source, const Axes& axes, const Values& indices,
              const Values& shape, const Axes& order, Exit* exit) {
  Values operands = indices;
  operands.insert(operands.begin(), source);
  Value* result = Map(builder, Op::kGather, operands, source->dtype(), shape, order, exit);
  result->node->attributes = GatherAttributes{axes};
  return result;
}

Value* Compress(Builder& builder, Value* mask, Value* source, Value* count, Exit* exit) {
  if (source != nullptr)
    return AppendFresh(builder, Op::kCompress, {mask, source},
                       Type::Array(source->dtype(), {count}, {{0}}), exit);
  return AppendFresh(builder, Op::kCompress, {mask},
                     Type::Array(DType::kInt64, {count, builder.Int(mask->type.rank())}, {{0, 1}}),
                     exit);
}

Value* CallCoreLoop(Builder& builder, CoreFunction function, Value* loop, const Values& operands,
                    const Values& core_extents, int batch_rank, Type result, uint32_t errors,
                    Exit* exit) {
  Values all = {loop};
  all.insert(all.end(), core_extents.begin(), core_extents.end());
  all.insert(all.end(), operands.begin(), operands.end());
  Value* output = AppendFresh(builder, Op::kCallCoreLoop, all, std::move(result), exit);
  output->node->attributes =
      CoreLoopAttributes{function, errors, batch_rank, static_cast<int>(core_extents.size())};
  return output;
}

Value* NewArray(Builder& builder, DType dtype, const Values& shape, const Axes& order, bool zeroed,
                Exit* exit) {
  Value* array = AppendFresh(builder, Op::kNew, {}, Type::Array(dtype, shape, {order}), exit);
  array->node->attributes = NewAttributes{zeroed};
  return array;
}

Value* Map(Builder& builder, Op op, const Values& operands, DType dtype, const Values& shape,
           const Axes& order, Exit* exit) {
  return AppendFresh(builder, op, operands, Type::Array(dtype, shape, {order}), exit);
}

Axes ResultOrder(int rank, const Values& operands) {
  absl::InlinedVector<const Layout*, 4> layouts;
  for (const Value* operand : operands) layouts.push_back(&operand->type.layout);
  return ResultOrder(rank, absl::MakeConstSpan(layouts));
}

Value* Reduce(Builder& builder, Op combine, Value* source, AxisSet axes, bool keep_axes,
              Exit* exit) {
  const int rank = source->type.rank();
  Values shape = source->type.shape;
  for (int axis = 0; axis < rank; ++axis) {
    if (Contains(axes, axis)) shape[axis] = builder.Int(1);
  }
  Type type =
      ArrayWithout(source->dtype(), shape, ResultOrder(rank, Values{source}), keep_axes ? 0 : axes);
  if (type.rank() == 0) type = Type::Scalar(source->dtype());
  Value* result = AppendFresh(builder, Op::kReduce, {source}, std::move(type), exit);
  result->node->attributes = ReduceAttributes{combine, axes};
  return result;
}

Value* Matmul(Builder& builder, Value* left, Value* right, AxisSet dropped, Exit* exit) {
  const int batch_rank = left->type.rank() - 2;
  const AxisSet core = AxisBit(batch_rank) | AxisBit(batch_rank + 1);
  const Layout left_batch = {Without(left->type.layout.order, core)};
  const Layout right_batch = {Without(right->type.layout.order, core)};
  const std::array layouts = {&left_batch, &right_batch};
  Axes order = ResultOrder(batch_rank, absl::MakeConstSpan(layouts));
  order.insert(order.end(), {batch_rank, batch_rank + 1});
  Values shape = left->type.shape;
  shape.back() = right->type.shape.back();
  Value* result = AppendFresh(builder, Op::kMatmul, {left, right},
                              ArrayWithout(left->dtype(), shape, order, dropped), exit);
  result->node->attributes = MatmulAttributes{dropped};
  return result;
}

Value* GetElement(Builder& builder, Value* array, const Values& indices) {
  Node* node = builder.Append(Op::kGetElement, indices);
  node->operands.insert(node->operands.begin(), array);
  return builder.graph().AddResult(node, Type::Scalar(array->dtype()));
}

void SetElement(Builder& builder, Value* array, const Values& indices, Value* scalar) {
  Node* node = builder.Append(Op::kSetElement, indices);
  node->operands.insert(node->operands.begin(), array);
  node->operands.push_back(scalar);
}

void Assign(Builder& builder, Value* target, Value* source, Exit* exit, Value* mask) {
  Values operands = {target, source};
  if (mask != nullptr) operands.push_back(mask);
  builder.Append(Op::kAssign, operands)->exit = exit;
}

}  // namespace stillframe::ir
