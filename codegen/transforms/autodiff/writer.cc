#include "codegen/transforms/autodiff/writer.h"

#include <algorithm>

namespace stillframe::ir {
namespace {

Value* Quietly(Value* made) {
  made->node->is_quiet = true;
  return made;
}

}  // namespace

Axes OrderLike(const Type& type) { return LikeOrder(type.rank(), type.layout, type.UnitAxes()); }

Value* WithoutBroadcast(Writer& writer, Value* array) {
  const AxisSet repeated = BroadcastAxes(array->type);
  if (repeated == 0) return array;
  ViewMap map = ViewMap::Identity(writer.builder, array);
  for (int axis = 0; axis < array->type.rank(); ++axis) {
    if (Contains(repeated, axis)) map.axes[axis].extent = writer.builder.Int(1);
  }
  return View(writer.builder, array, map);
}

Exit* Writer::exit() {
  if (exit_ == nullptr) exit_ = request.new_exit(Reason::kDerivativeFails);
  return exit_;
}

Value* Writer::Apply(Op op, const Values& operands) {
  const auto* array = std::ranges::find_if(operands, &Value::is_array);
  if (array == operands.end()) return builder.Apply(op, operands);
  // A multiplication by a seed of 1 can be skipped. With checkpoints it is kept as a copy, since
  // replaying a loop may overwrite the factor.
  const Value* first = operands.front();
  if (op == Op::kMultiply && first->is_constant() && first->AsDouble() == 1 &&
      !request.uses_checkpoints)
    return operands[1];
  const Values& shape = (*array)->type.shape;
  const DType dtype =
      Info(op).op_class == OpClass::kPredicate ? DType::kBool : operands.back()->dtype();
  return Quietly(Map(builder, op, operands, dtype, shape,
                     ResultOrder(static_cast<int>(shape.size()), operands), exit()));
}

Value* Writer::Cast(Value* value, DType dtype) {
  if (!value->is_array() || value->dtype() == dtype)
    return value->is_array() ? value : builder.Cast(value, dtype);
  return Quietly(
      Map(builder, Op::kCast, {value}, dtype, value->type.shape, OrderLike(value->type), exit()));
}

Value* Writer::Add(Value* first, Value* second) {
  if (first == nullptr || second == nullptr) return first != nullptr ? first : second;
  return Apply(Op::kAdd, {first, second});
}

Value* Writer::Copy(Value* value, const Type& like) {
  return Map(builder, Op::kCast, {value}, value->dtype(), like.shape, OrderLike(like), exit());
}

Value* Writer::Twin(Value* value, const Type& type) {
  Values shape = type.shape;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (Contains(BroadcastAxes(type), axis)) shape[axis] = builder.Int(1);
  }
  Value* copy = Copy(value, Type::Array(type.dtype, shape, type.layout));
  if (copy->type == type) return copy;
  Values strides(type.rank(), builder.Int(0));
  for (const int axis : type.layout.order) strides[axis] = StrideOf(builder, copy, axis);
  return Restride(builder, copy, type.dtype, builder.Int(0), type.shape, strides, type.layout);
}

Value* Writer::Sum(Value* array, AxisSet axes, bool keeps_axes) {
  return Quietly(Reduce(builder, Op::kAdd, array, axes, keeps_axes, exit()));
}

Value* Writer::Transposed(Value* matrices) {
  Axes permutation = COrder(matrices->type.rank());
  std::swap(permutation.end()[-1], permutation.end()[-2]);
  return Transpose(builder, matrices, permutation);
}

Value* Writer::Product(Value* left, Value* right) {
  const int rank = left->type.rank();
  Values shape = left->type.shape;
  shape.back() = right->type.shape.back();
  if (left->type.shape.back()->Is(1) || right->type.shape[rank - 2]->Is(1)) {
    const auto spread = [&](Value* factor, int axis) {
      ViewMap map = ViewMap::Identity(builder, factor);
      map.axes[axis] = {ViewMap::kNewAxis, builder.Int(0), shape[axis]};
      return View(builder, factor, map);
    };
    return Quietly(Map(builder, Op::kMultiply, {spread(left, rank - 1), spread(right, rank - 2)},
                       left->dtype(), shape, COrder(rank), exit()));
  }
  // BLAS accepts neither a broadcast matrix nor one without a unit stride.
  for (Value** factor : {&left, &right}) {
    const Type& type = (*factor)->type;
    if (BroadcastAxes(type) >> (rank - 2) != 0 || type.layout.packing == Packing::kStrided)
      *factor = Copy(*factor, Type::Array(type.dtype, type.shape, {COrder(rank)}));
  }
  Value* product = Quietly(Matmul(builder, left, right, 0, exit()));
  product->node->label = "matmul";
  return product;
}

Value* Writer::Slice(Value* array, int axis, Value* start, Value* length) {
  ViewMap map = ViewMap::Identity(builder, array);
  map.offsets[axis] = start;
  map.axes[axis].extent = length;
  return View(builder, array, map);
}

void Writer::Assign(Value* target, Value* source) {
  if (target->type.rank() != 0) return ir::Assign(builder, target, source, exit());
  SetElement(builder, target, {}, source->is_array() ? GetElement(builder, source, {}) : source);
}

void Writer::Push(const Values& values) {
  if (overflow_ == nullptr)
    overflow_ = request.uses_checkpoints ? request.new_exit(Reason::kTapeOutOfMemory)
                                         : request.new_exit(Reason::kTapeOverBudget);
  Node* push = builder.Append(Op::kTape, values);
  push->attributes = TapeAttributes{runtime::TapeAction::kPush};
  push->exit = overflow_;
}

Node* Writer::Pop() {
  Node* pop = builder.Append(Op::kTape, {});
  pop->attributes = TapeAttributes{runtime::TapeAction::kPop};
  return pop;
}

Value* Writer::OnTape(runtime::TapeAction action, Value* operand) {
  Node* node = builder.Append(Op::kTape, {operand != nullptr ? operand : builder.Int(0)});
  node->attributes = TapeAttributes{action};
  return builder.graph().AddResult(node, Type::Scalar(DType::kInt64));
}

}  // namespace stillframe::ir
