// Reads the nodes of a package's graph that make arrays and views, or that read and write their
// elements. Most of the code builds the bounds checks that reader.h promises.
#include <algorithm>
#include <ranges>

#include "codegen/serialize/reader.h"

namespace stillframe::serialize {
namespace {

constexpr const char* kOutside = "a view leaves its array";

int RankOfFirst(const Values& operands) {
  Require(!operands.empty() && operands[0]->is_array(), "an operation needs an array");
  return operands[0]->type.rank();
}

// Reads the node's "axes", which must be `count` numbers, each an axis below `rank` or -1.
ir::Axes MapOfAxes(const Json& node, size_t count, int rank) {
  ir::Axes axes;
  Require(ListAt(node, "axes").size() == count, "an operation has the wrong number of axes");
  for (const Json& axis : ListAt(node, "axes"))
    axes.push_back(static_cast<int>(IntegerOf(axis, -1, rank - 1)));
  return axes;
}

}  // namespace

Value* Reader::ReadNew(const Json& node, const Values& /*operands*/) {
  const ir::Type type = PackedType(node, ShapeOf(node));
  return ir::NewArray(builder_, type.dtype, type.shape, type.layout.order, node.at("op") == "zeros",
                      MemoryExit());
}

Value* Reader::ReadView(const Json& node, const Values& operands) {
  const int rank = RankOfFirst(operands);
  const Values shape = ShapeOf(node);
  RequireOperands(operands, 1, rank + shape.size());
  const ir::Axes sources = MapOfAxes(node, shape.size(), rank);
  ir::ViewMap map = {{operands.begin() + 1, operands.begin() + 1 + rank}, {}};
  for (size_t axis = 0; axis < shape.size(); ++axis)
    map.axes.push_back({sources[axis], operands[1 + rank + axis], shape[axis]});
  for (int axis = 0; axis < rank; ++axis) {
    Require(std::ranges::count(sources, axis) <= 1, "two axes of a view run along one");
    Value* first = map.offsets[axis];
    Value* length = operands[0]->type.shape[axis];
    const auto* own = std::ranges::find(map.axes, axis, &ir::ViewMap::Axis::source_axis);
    if (own != map.axes.end() && first->Is(0) && own->step->Is(1) && own->extent == length)
      continue;
    const auto is_inside = [&](Value* index) {
      return builder_.Less(builder_.Cast(index, DType::kUInt64),
                           builder_.Cast(length, DType::kUInt64));
    };
    if (own == map.axes.end() && builder_.IsKnown(is_inside(first))) continue;
    Value* is_empty = IsEmpty(shape);
    Value* last = first;
    if (own != map.axes.end())
      last = ApplyWithoutWrapping(
          Op::kAdd, first,
          ApplyWithoutWrapping(Op::kMultiply, builder_.Subtract(own->extent, builder_.Int(1)),
                               own->step, is_empty),
          is_empty);
    EmitCheck(builder_.Or(is_empty, builder_.And(is_inside(first), is_inside(last))), kOutside);
  }
  return ir::View(builder_, operands[0], map);
}

Value* Reader::ReadReshape(const Json& node, const Values& operands) {
  RequireOperands(operands, 1, 0);
  Require(operands[0]->type.IsCContiguous(), "`reshape` needs an array in C order");
  const Values shape = ShapeOf(node);
  Value* size = SizeOfShape(shape);
  CheckEqual(size, builder_.Product(operands[0]->type.shape));
  return ir::Reshape(builder_, operands[0], shape);
}

// Every byte between the source's lowest and highest is in one buffer, so it is enough that the
// view stays within that range.
Value* Reader::ReadRestride(const Json& node, const Values& operands) {
  const ir::Type type = DeclaredType(node, ShapeOf(node));
  RequireOperands(operands, 1, 1 + type.shape.size());
  Value* source = operands[0];
  const Values strides(operands.begin() + 2, operands.end());
  Values outer;
  for (int axis = 0; axis < source->type.rank(); ++axis)
    outer.push_back(ir::StrideOf(builder_, source, axis));
  Value* is_empty = IsEmpty(type.shape);
  const auto reach = [&](const ir::Type& of, const Values& steps, Value* start, Op way) {
    Value* bytes = ApplyWithoutWrapping(
        Op::kAdd, start, builder_.Int(way == Op::kMaximum ? SizeOf(of.dtype) : 0), is_empty);
    for (size_t axis = 0; axis < steps.size(); ++axis) {
      Value* span = ApplyWithoutWrapping(
          Op::kMultiply, builder_.Subtract(of.shape[axis], builder_.Int(1)), steps[axis], is_empty);
      bytes = ApplyWithoutWrapping(Op::kAdd, bytes, builder_.Apply(way, {span, builder_.Int(0)}),
                                   is_empty);
    }
    return bytes;
  };
  Value* holds = builder_.Not(IsEmpty(source->type.shape));
  for (const Op way : {Op::kMinimum, Op::kMaximum}) {
    Value* own = reach(type, strides, operands[1], way);
    Value* limit = reach(source->type, outer, builder_.Int(0), way);
    holds = builder_.And(holds, way == Op::kMinimum ? builder_.LessEqual(limit, own)
                                                    : builder_.LessEqual(own, limit));
  }
  // Lowering uses the strides that the layout implies, so the given ones must agree with them.
  const auto imply = [&](int axis, Value* stride) {
    holds = builder_.And(holds, builder_.Or(builder_.Equal(type.shape[axis], builder_.Int(1)),
                                            builder_.Equal(strides[axis], stride)));
  };
  Value* packed = builder_.Int(SizeOf(type.dtype));
  for (const int axis : std::views::reverse(type.layout.order)) {
    if (type.layout.packing == ir::Packing::kStrided) break;
    imply(axis, packed);
    if (type.layout.packing == ir::Packing::kUnitInner) break;
    packed = ApplyWithoutWrapping(Op::kMultiply, packed, type.shape[axis], is_empty);
  }
  for (const int axis : ir::Without(ir::COrder(type.rank()), ~ir::BroadcastAxes(type)))
    imply(axis, builder_.Int(0));
  EmitCheck(builder_.Or(is_empty, holds), kOutside);
  return ir::Restride(builder_, source, type.dtype, operands[1], type.shape, strides, type.layout);
}

Value* Reader::ReadStride(const Json& node, const Values& operands) {
  RequireOperands(operands, 1, 0);
  return ir::StrideOf(builder_, operands[0],
                      static_cast<int>(IntegerOf(node.at("axis"), 0, RankOfFirst(operands) - 1)));
}

Value* Reader::ReadOverlaps(const Json& /*node*/, const Values& operands) {
  RequireOperands(operands, 2, 0);
  return builder_.Pure(Op::kOverlaps, operands, ir::Type::Scalar(DType::kBool));
}

void Reader::CheckIndices(Value* indices, Value* extent) {
  if (indices->node != nullptr && indices->node->op == Op::kView) {
    ir::ViewMap once = ir::ViewMap::Of(*indices->node);
    for (ir::ViewMap::Axis& axis : once.axes) {
      if (axis.source_axis == ir::ViewMap::kNewAxis)
        axis.extent = builder_.Minimum(axis.extent, builder_.Int(1));
    }
    indices = ir::View(builder_, indices->node->operands[0], once);
  }
  const ir::Type& type = indices->type;
  const auto map = [&](Op op, const Values& operands, DType dtype) {
    return ir::Map(builder_, op, operands, dtype, type.shape,
                   ir::ResultOrder(type.rank(), Values{indices}), MemoryExit());
  };
  Value* outside =
      map(Op::kGreaterEqual,
          {map(Op::kCast, {indices}, DType::kUInt64), builder_.Cast(extent, DType::kUInt64)},
          DType::kBool);
  EmitCheck(builder_.Not(ir::Reduce(builder_, Op::kOr, outside, ir::AllAxes(type.rank()), false,
                                    MemoryExit())),
            "an index is out of range");
}

Value* Reader::ReadGather(const Json& node, const Values& operands) {
  const int rank = RankOfFirst(operands);
  const ir::Type type = PackedType(node, ShapeOf(node));
  const ir::Axes axes = MapOfAxes(node, rank, type.rank());
  const Values indices(operands.begin() + 1, operands.end());
  Require(!indices.empty() && std::ranges::count(axes, ir::kIndexed) == std::ssize(indices) &&
              type.dtype == operands[0]->dtype(),
          "`gather` has the wrong operands");
  const auto* index = indices.begin();
  for (int axis = 0; axis < rank; ++axis) {
    Value* extent = operands[0]->type.shape[axis];
    if (axes[axis] != ir::kIndexed) {
      CheckEqual(extent, type.shape[axes[axis]]);
      continue;
    }
    Require((*index)->dtype() == DType::kInt64, "an index is no int64");
    CheckShape(*index, type.shape);
    if (!(*index)->is_array()) {
      Value* is_inside = builder_.Less(builder_.Cast(*index, DType::kUInt64),
                                       builder_.Cast(extent, DType::kUInt64));
      EmitCheck(builder_.Or(is_inside, IsEmpty(type.shape)), "an index is out of range");
    } else if (!surroundings_.is_trusted) {
      CheckIndices(*index, extent);
    }
    ++index;
  }
  return ir::Gather(builder_, operands[0], axes, indices, type.shape, type.layout.order,
                    MemoryExit());
}

Value* Reader::ReadCompress(const Json& node, const Values& operands) {
  RequireOperands(operands, operands.size() == 2 ? 2 : 1, 0);
  Value* mask = operands[0];
  const ir::Type& type = mask->type;
  const Values shape = ShapeOf(node);
  Require(type.dtype == DType::kBool && type.rank() > 0 && !shape.empty(),
          "`compress` needs a mask");
  CheckShape(operands.back(), type.shape);
  if (!surroundings_.is_trusted) {
    Value* ones = ir::Map(builder_, Op::kCast, {mask}, DType::kInt64, type.shape,
                          ir::ResultOrder(type.rank(), Values{mask}), MemoryExit());
    CheckEqual(ir::Reduce(builder_, Op::kAdd, ones, ir::AllAxes(type.rank()), false, MemoryExit()),
               shape[0]);
  }
  return ir::Compress(builder_, mask, operands.size() == 2 ? operands[1] : nullptr, shape[0],
                      MemoryExit());
}

Value* Reader::ReadElement(const Json& node, const Values& operands) {
  const int rank = RankOfFirst(operands);
  const bool writes = node.at("op") == "set";
  RequireOperands({operands.begin(), operands.end() - (writes ? 1 : 0)}, 1, rank);
  const Values indices(operands.begin() + 1, operands.begin() + 1 + rank);
  for (int axis = 0; axis < rank; ++axis) CheckIndex(indices[axis], operands[0]->type.shape[axis]);
  if (!writes) return ir::GetElement(builder_, operands[0], indices);
  Require(operands.back()->type == ir::Type::Scalar(operands[0]->dtype()),
          "`set` has a value of the wrong type");
  ir::SetElement(builder_, operands[0], indices, operands.back());
  Fence();
  return nullptr;
}

Value* Reader::ReadAssign(const Json& /*node*/, const Values& operands) {
  Require(operands.size() == 2 && operands[0]->is_array() &&
              operands[0]->dtype() == operands[1]->dtype(),
          "`assign` has the wrong operands");
  CheckShape(operands[1], operands[0]->type.shape);
  ir::Assign(builder_, operands[0], operands[1], NewExit(Reason::kPackageCopyFails));
  builder_.region()->nodes.back()->is_quiet = true;
  Fence();
  return nullptr;
}

}  // namespace stillframe::serialize
