// `@` and `dot`.
#include <algorithm>

#include "codegen/graph/arrays.h"
#include "frame_eval/numpy/broadcast.h"
#include "frame_eval/numpy/expression.h"
#include "frame_eval/numpy/numpy.h"

namespace stillframe::numpy {
namespace {

using ir::Op;
using ir::Value;

// A sum of products fuses with what makes its operands, and costs no call.
const Term* VectorProduct(Tracer& tracer, Value* left, Value* right, const std::string& name) {
  Value* products = ir::Map(tracer.builder, Op::kMultiply, {left, right}, left->dtype(),
                            left->type.shape, {0}, tracer.FailureExit());
  products->node->symbol = name;
  Value* sum = ir::Reduce(tracer.builder, Op::kAdd, products, 1, false, tracer.FailureExit());
  sum->node->symbol = name;
  return tracer.terms.Numpy(sum);
}

Value* AsMatrix(ir::Builder& builder, Value* vector, int new_axis) {
  ir::ViewMap map = ir::ViewMap::Identity(builder, vector);
  map.axes.insert(map.axes.begin() + new_axis,
                  {ir::ViewMap::kNewAxis, builder.Int(0), builder.Int(1)});
  return ir::View(builder, vector, map);
}

void BroadcastBatches(Tracer& tracer, Value*& left, Value*& right) {
  ir::Values batch(std::max(left->type.rank(), right->type.rank()) - 2, tracer.builder.Int(1));
  for (const Value* operand : {left, right}) {
    const int own = operand->type.rank() - 2;
    for (int axis = 0; axis < own; ++axis) {
      Value*& common = batch.end()[axis - own];
      common = CommonExtent(tracer, common, operand->type.shape[axis]);
    }
  }
  for (Value** operand : {&left, &right}) {
    ir::Values shape = batch;
    shape.insert(shape.end(), (*operand)->type.shape.end() - 2, (*operand)->type.shape.end());
    *operand = BroadcastInto(tracer, *operand, shape);
  }
}

const Term* Dot(Tracer& tracer, const Call& call) {
  const auto [a, b, out] = call.Bind(2, {"a", "b", "out"});
  RequireNumeric(call.name, a);
  RequireNumeric(call.name, b);
  const bool is_product = std::min(a->rank(), b->rank()) > 0 && std::max(a->rank(), b->rank()) <= 2;
  if (!IsAbsent(out) &&
      (!is_product || !out->is_array() || out->rank() == 0 || !out->value->type.IsCContiguous()))
    trace::Unsupported("`" + call.name + "` with this `out=`", "Assign the result instead.");
  if (!is_product) CallNumpy(call, "its operands are not vectors or matrices");
  return Deliver(tracer, Matmul(tracer, a, b, "dot"), out);
}

}  // namespace

const Term* Matmul(Tracer& tracer, const Term* left, const Term* right, const std::string& name) {
  if (left->rank() == 0 || right->rank() == 0) trace::Fails("an operand of `@` is a scalar");
  ir::Builder& builder = tracer.builder;
  const DType dtype = ResolveLoop("matmul", {left, right})[0];
  tracer.Check(builder.Equal(left->shape().back(), right->shape()[std::max(right->rank() - 2, 0)]),
               "shapes do not match");
  Value* first = CastArray(tracer, left->value, dtype);
  Value* second = CastArray(tracer, right->value, dtype);
  if (left->rank() == 1 && right->rank() == 1) return VectorProduct(tracer, first, second, name);

  // `dot` copies what BLAS cannot take, where `matmul` may use a slow loop.
  for (Value** operand : {&first, &second}) {
    const ir::Type& type = (*operand)->type;
    if (name == "dot" && type.layout.packing == ir::Packing::kStrided)
      *operand = CopyAs(tracer, *operand, dtype, type.shape, ir::COrder(type.rank()));
  }
  if (left->rank() == 1) first = AsMatrix(builder, first, 0);
  if (right->rank() == 1) second = AsMatrix(builder, second, 1);
  BroadcastBatches(tracer, first, second);
  const int rank = first->type.rank();
  const ir::AxisSet dropped = (left->rank() == 1 ? ir::AxisBit(rank - 2) : 0) |
                              (right->rank() == 1 ? ir::AxisBit(rank - 1) : 0);
  Value* product = ir::Matmul(builder, first, second, dropped, tracer.FailureExit());
  product->node->symbol = name;
  return tracer.terms.Numpy(product);
}

void AddProducts(FunctionTable& table) {
  table.Add("numpy", "dot", Dot);
  table.AddArrayMethod("dot", Dot);
  table.Add("numpy", "matmul", [](Tracer& tracer, const Call& call) {
    const auto [left, right, out] = call.Bind(2, {"/x1", "/x2", "out"});
    return Deliver(tracer, ApplyOperator(tracer, cpython::Operator::kMatmul, {left, right}, false),
                   out);
  });
}

}  // namespace stillframe::numpy
