#include "frame_eval/capture/numpy/broadcast.h"

#include <algorithm>

#include "codegen/ir/arrays.h"

namespace stillframe::capture::numpy {
namespace {

using ir::Value;

// A broadcast axis does not influence the memory order of the result. If the order depends on
// whether an axis is stretched at run time, this branches on that. On the path where it is, it
// returns a view in which that axis has the constant length 1. Otherwise it returns null.
Value* NarrowWhereOrderDepends(core::Context& context, Value* array, const ir::Values& stretched,
                               size_t operand) {
  ir::Builder& builder = context.builder;
  const ir::Type& type = stretched[operand]->type;
  std::vector<const ir::Layout*> layouts;
  for (const Value* other : stretched) layouts.push_back(&other->type.layout);
  for (const int axis : type.layout.order) {
    const int own_axis = axis - (type.rank() - array->type.rank());
    Value* extent = array->type.shape[own_axis];
    if (extent == type.shape[axis]) continue;
    const ir::Layout silent = {ir::Without(type.layout.order, ir::AxisBit(axis))};
    layouts[operand] = &silent;
    const bool matters = ir::ResultOrder(type.rank(), absl::MakeConstSpan(layouts)) !=
                         ir::ResultOrder(type.rank(), stretched);
    if (matters && context.path.Decide(builder.Equal(extent, builder.Int(1)))) {
      ir::ViewMap map = ir::ViewMap::Identity(builder, array);
      map.axes[own_axis].extent = builder.Int(1);
      return ir::View(builder, array, map);
    }
  }
  return nullptr;
}

}  // namespace

Value* CommonExtent(core::Context& context, Value* first, Value* second) {
  if (first == second || second->Is(1)) return first;
  if (first->Is(1)) return second;
  ir::Builder& builder = context.builder;
  if (second->is_constant()) std::swap(first, second);
  Value* equal = builder.Equal(second, first);
  Value* first_is_one = builder.Equal(first, builder.Int(1));
  if (!builder.IsKnown(equal)) {
    context.deopt.Check(
        builder.Or(equal, builder.Or(first_is_one, builder.Equal(second, builder.Int(1)))),
        Reason::kShapesDoNotMatch);
  }
  return context.deopt.Speculate(equal, Reason::kUnforeseenBroadcast)
             ? first
             : builder.Select(first_is_one, second, first);
}

Value* BroadcastInto(core::Context& context, Value* array, const ir::Values& shape) {
  if (!array->is_array()) return array;
  if (std::cmp_greater(array->type.rank(), shape.size())) core::BailOut(Reason::kShapesDoNotMatch);
  ir::Builder& builder = context.builder;
  ir::ViewMap map = ir::ViewMap::Identity(builder, array);
  const auto* wanted = shape.end() - array->type.rank();
  bool stretches_at_run_time = false;
  for (ir::ViewMap::Axis& axis : map.axes) {
    Value* extent = *wanted++;
    Value* equal = builder.Equal(axis.extent, extent);
    if (axis.extent->Is(1)) continue;
    if (!builder.IsKnown(equal)) {
      Value* is_one = builder.Equal(axis.extent, builder.Int(1));
      context.deopt.Check(builder.Or(equal, is_one), Reason::kShapesDoNotMatch);
      if (!context.deopt.Speculate(equal, Reason::kUnforeseenBroadcast)) {
        axis = {axis.source_axis, builder.Select(is_one, builder.Int(0), builder.Int(1)), extent};
        stretches_at_run_time = true;
      }
    }
  }
  return ir::BroadcastTo(builder, stretches_at_run_time ? ir::View(builder, array, map) : array,
                         shape);
}

ir::Values BroadcastTogether(core::Context& context, ir::Values& arrays) {
  ir::Values shape;
  for (const Value* array : arrays) {
    const ir::Values& own = array->type.shape;
    if (own.size() > shape.size())
      shape.insert(shape.begin(), own.size() - shape.size(), context.builder.Int(1));
    auto* common = shape.end() - own.size();
    for (Value* extent : own) {
      *common = CommonExtent(context, *common, extent);
      ++common;
    }
  }
  ir::Values stretched;
  for (Value* array : arrays) stretched.push_back(BroadcastInto(context, array, shape));
  for (size_t i = 0; i < arrays.size() && !context.deopt.MaySpeculateHere(); ++i) {
    if (Value* narrowed = NarrowWhereOrderDepends(context, arrays[i], stretched, i)) {
      arrays[i] = narrowed;
      return BroadcastTogether(context, arrays);
    }
  }
  arrays = stretched;
  return shape;
}

}  // namespace stillframe::capture::numpy
