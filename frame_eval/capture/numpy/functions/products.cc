// Captures `@`, `dot`, `tensordot` and the other products of arrays.
//
// The last bits of a product depend on the BLAS routine and on the strides that it is given. Where
// exact bits are needed, the operands are therefore cast and copied just as NumPy would do it.
#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/broadcast.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture::numpy {
namespace {

using runtime::DotKind;

// Makes the maps that compute `value` from the factors report their errors under `name`.
void Label(Value* value, const Nds& factors, const std::string& name, bool is_quiet) {
  absl::flat_hash_set<const Value*> seen;
  for (const Nd& factor : factors) seen.insert(factor.value());
  for (std::vector<Value*> pending = {value}; !pending.empty();) {
    const Value* next = pending.back();
    pending.pop_back();
    ir::Node* node = next->node;
    if (!next->is_array() || node == nullptr || !seen.insert(next).second) continue;
    if (node->op != Op::kView) {
      node->label = name;
      node->is_quiet = is_quiet;
    }
    pending.insert(pending.end(), node->operands.begin(), node->operands.end());
  }
}

Value* AsMatrix(ir::Builder& builder, Value* vector, int new_axis) {
  ir::ViewMap map = ir::ViewMap::Identity(builder, vector);
  map.axes.insert(map.axes.begin() + new_axis,
                  {ir::ViewMap::kNewAxis, builder.Int(0), builder.Int(1)});
  return ir::View(builder, vector, map);
}

void BroadcastBatches(Context& context, Value*& left, Value*& right) {
  ir::Values batch(std::max(left->type.rank(), right->type.rank()) - 2, context.builder.Int(1));
  for (const Value* operand : {left, right}) {
    const int own = operand->type.rank() - 2;
    for (int axis = 0; axis < own; ++axis) {
      Value*& common = batch.end()[axis - own];
      common = CommonExtent(context, common, operand->type.shape[axis]);
    }
  }
  for (Value** operand : {&left, &right}) {
    ir::Values shape = batch;
    shape.insert(shape.end(), (*operand)->type.shape.end() - 2, (*operand)->type.shape.end());
    *operand = BroadcastInto(context, *operand, shape);
  }
}

DotKind KindOf(const Context& context, const std::string& name, DType dtype) {
  if (!IsInexact(dtype) || !context.policy.needs_exact_bits) return DotKind::kNone;
  return name == "dot" && dtype != DType::kFloat16 ? DotKind::kOfCopies : DotKind::kInPlace;
}

// A product of real vectors is emitted as a sum, which can fuse or be differentiated. See
// codegen/passes/choose_products.h.
Nd VectorProduct(const Nd& left, const Nd& right, const std::string& name, bool is_quiet) {
  Context& context = left.context();
  const DType dtype = CommonDType({left, right});
  const DotKind kind = KindOf(context, name, dtype);
  if (kind == DotKind::kNone || dtype == DType::kFloat32 || dtype == DType::kFloat64) {
    const Nd sum = SumOfProducts({left, right}, 1, name, is_quiet);
    if (kind != DotKind::kNone) sum.value()->node->Get<ir::ReduceAttributes>().dot = kind;
    return sum;
  }
  const Nd product(context,
                   Matmul(context, left.Expand(0).abstract_value(), right.abstract_value(), name));
  product.value()->node->is_quiet = is_quiet;
  return product.At(0, 0);
}

const AbstractValue* Dot(Context& context, const Call& call) {
  const auto [first, second, out] = call.Bind(2, {"a", "b", "out"});
  const AbstractValue* a = Nd::Strong(context, first).abstract_value();
  const AbstractValue* b = Nd::Strong(context, second).abstract_value();
  const bool is_product = std::min(a->rank(), b->rank()) > 0 && std::max(a->rank(), b->rank()) <= 2;
  if (!IsAbsent(out) &&
      (!is_product || !out->is_array() || out->rank() == 0 || !out->ir_value->type.IsCContiguous()))
    core::BailOut({Reason::kProductWithOut, call.name});
  if (!is_product) Refuse(call);
  return WriteToOut(context, Matmul(context, a, b, "dot"), out);
}

const AbstractValue* Outer(Context& context, const Call& call) {
  const auto [a, b, out] = call.Bind(2, {"a", "b", "out"});
  return ApplyUfunc(context, "multiply",
                    {Nd::Strong(context, a).Flat().Expand(1).abstract_value(),
                     Nd::Strong(context, b).Flat().abstract_value()},
                    IsAbsent(out) ? nullptr : out);
}

const AbstractValue* VDot(Context& context, const Call& call) {
  const auto [a, b] = call.Bind(2, {"/a", "/b"});
  const Nd left = Nd::Strong(context, a).Flat();
  const Nd right = Nd::Strong(context, b).Flat();
  RequireEqual(context, left.extent(0), right.extent(0));
  // NumPy has a separate routine for the conjugated product, and may flatten a view without a copy.
  // Either can change the last bits.
  const auto is_view_of_matrix = [](const AbstractValue* value) {
    return value->is_array() && value->rank() > 1 &&
           value->ir_value->type.layout.packing != ir::Packing::kContiguous;
  };
  const DType dtype = CommonDType({left, right});
  if (IsFloat(dtype)) RefuseIfBroadcast({Nd::Strong(context, a), Nd::Strong(context, b)});
  if (IsComplex(dtype) || (IsFloat(dtype) && (is_view_of_matrix(a) || is_view_of_matrix(b))))
    RefuseIfExact(context);
  return VectorProduct(IsComplex(left.dtype()) ? Apply("conjugate", {left}) : left, right, "vdot",
                       /*is_quiet=*/true)
      .abstract_value();
}

// Sums along pairs of axes, as one product of matrices.
Nd Contract(const Nd& left, const ir::Axes& left_axes, const Nd& right,
            const ir::Axes& right_axes) {
  Context& context = left.context();
  if (left_axes.size() != right_axes.size()) core::BailOut(Reason::kShapesDoNotMatch);
  for (size_t i = 0; i < left_axes.size(); ++i)
    RequireEqual(context, left.extent(left_axes[i]), right.extent(right_axes[i]));
  Values shape;
  const auto as_matrix = [&](const Nd& array, const ir::Axes& summed, bool is_left) {
    const ir::Axes kept = ir::Without(ir::COrder(array.rank()), SetOf(summed));
    for (const int axis : kept) shape.push_back(array.extent(axis));
    ir::Axes permutation;
    Values sizes;
    for (const ir::Axes* group : {is_left ? &kept : &summed, is_left ? &summed : &kept}) {
      sizes.push_back(context.builder.Int(1));
      for (const int axis : *group)
        sizes.back() =
            ProductOfExtents(context, sizes.back(), array.extent(permutation.emplace_back(axis)));
    }
    const Nd moved = array.Transpose(permutation);
    if (kept.size() == 1 && summed.size() == 1) return moved.abstract_value();
    // NumPy's reshape avoids a copy where it can, and BLAS then sees other strides.
    const ir::Type& type = moved.value()->type;
    if (KindOf(context, "dot", CommonDType({left, right})) == DotKind::kNone ||
        type.IsCContiguous())
      return moved.Reshape(sizes).abstract_value();
    ir::Axes swapped = ir::COrder(moved.rank());
    std::ranges::rotate(swapped, swapped.begin() + std::ssize(is_left ? kept : summed));
    const Nd other_way = moved.Transpose(swapped);
    if (other_way.value()->type.IsCContiguous())
      return other_way.Reshape({sizes[1], sizes[0]}).Transpose({1, 0}).abstract_value();
    if (type.layout.packing != ir::Packing::kContiguous) RefuseIfExact(context);
    return moved.Reshape(sizes).abstract_value();
  };
  const AbstractValue* first = as_matrix(left, left_axes, true);
  const Nd product(context, Matmul(context, first, as_matrix(right, right_axes, false), "dot"));
  if (shape.size() > kMaxRank) core::BailOut(Reason::kArrayHasTooManyAxes);
  return product.Reshape(shape);
}

const AbstractValue* TensorDot(Context& context, const Call& call) {
  const auto [a, b, axes] = call.Bind(2, {"a", "b", "axes"});
  const Nd left = Nd::Strong(context, a);
  const Nd right = Nd::Strong(context, b);
  if (const std::optional<AbstractValues> pair =
          axes != nullptr ? ShortItems(context, axes) : std::nullopt) {
    if (pair->size() != 2 || std::ranges::any_of(*pair, IsAbsent)) Refuse(call);
    return Contract(left, ParseAxes(context, (*pair)[0], left.rank()), right,
                    ParseAxes(context, (*pair)[1], right.rank()))
        .abstract_value();
  }
  const int count = ParseSmallInt(context, axes, 2);
  if (count < 0 || count > std::min(left.rank(), right.rank())) Refuse(call);
  return Contract(left, ir::Without(ir::COrder(left.rank()), ir::AllAxes(left.rank() - count)),
                  right, ir::COrder(count))
      .abstract_value();
}

const AbstractValue* Inner(Context& context, const Call& call) {
  const auto [a, b] = call.Bind(2, {"/a", "/b"});
  const Nd left = Nd::Strong(context, a);
  const Nd right = Nd::Strong(context, b);
  if (std::min(left.rank(), right.rank()) == 0 || std::max(left.rank(), right.rank()) > 2)
    Refuse(call);
  return Matmul(context, left.abstract_value(), right.Move(right.rank() - 1, 0).abstract_value(),
                "dot");
}

}  // namespace

Nds CastFactors(const Call& call, Nds factors, const AbstractValue* dtype) {
  if (IsAbsent(dtype)) return factors;
  const DType wide = ParseDType(factors[0].context(), dtype, DType::kInt64);
  for (Nd& factor : factors) {
    if (!IsInteger(wide) || IsInexact(factor.dtype()) ||
        !ir::Interval::Of(factor.dtype()).Within(ir::Interval::Of(wide)))
      Refuse(call);
    factor = factor.As(wide);
  }
  return factors;
}

bool IsDotQuiet() { return NumpyRelease() < Release{2, 3}; }

const AbstractValue* WriteProductToOut(Context& context, const AbstractValue* product,
                                       const AbstractValue* out) {
  // NumPy would pass the output's strides to BLAS, which can change the last bits.
  if (!IsAbsent(out) && out->is_array() && IsInexact(product->dtype()) &&
      !out->ir_value->type.IsCContiguous())
    RefuseIfExact(context);
  return WriteToOut(context, product, out);
}

Nd SumOfProducts(const Nds& factors, ir::AxisSet axes, const std::string& name, bool is_quiet) {
  const DType dtype = CommonDType(factors);
  const DType wide = dtype == DType::kFloat16 ? DType::kFloat32 : dtype;
  Nd product = factors[0].As(wide);
  for (size_t i = 1; i < factors.size(); ++i) product = product * factors[i].As(wide);
  Label(product.value(), factors, name, is_quiet);
  Context& context = product.context();
  const bool keeps_order = IsInexact(dtype) && context.policy.needs_exact_bits;
  if (keeps_order && factors.size() > 2) {
    Values all;
    for (const Nd& factor : factors) all.push_back(factor.AtLeast(product.rank()).value());
    product = product.InOrder(ir::ResultOrder(product.rank(), all));
  }
  const Nd sum = keeps_order ? Nd(context, ir::Reduce(context.builder, Op::kAdd, product.value(),
                                                      axes, false, context.deopt.FailureExit()))
                             : Sum(product, axes);
  if (ir::Node* node = sum.value()->node; node != nullptr && node->op == Op::kReduce) {
    node->label = name;
    node->is_quiet = is_quiet;
  }
  return sum.As(dtype);
}

const AbstractValue* Matmul(Context& context, const AbstractValue* left, const AbstractValue* right,
                            const std::string& name) {
  if (left->rank() == 0 || right->rank() == 0) core::BailOut(Reason::kScalarInMatmul);
  ir::Builder& builder = context.builder;
  const DType dtype = ResolveLoop("matmul", {left, right})[0];
  context.deopt.Check(
      builder.Equal(left->shape().back(), right->shape()[std::max(right->rank() - 2, 0)]),
      Reason::kShapesDoNotMatch);
  // `dot` multiplies two single elements as scalars, with no sum, which keeps the sign of a zero.
  if (name == "dot" && Nd(context, left).size()->Is(1) && Nd(context, right).size()->Is(1)) {
    if (IsComplex(dtype)) RefuseIfExact(context);
    const Nds factors = {Nd(context, left).Flat(), Nd(context, right).Flat()};
    const Nd products = factors[0] * factors[1];
    Label(products.value(), factors, name, IsDotQuiet());
    const Nd product = products.At(0, 0);
    const int rank = left->rank() + right->rank() - 2;
    return rank == 0 ? product.abstract_value()
                     : context.values.Numpy(CopyAs(context, product.value(), dtype,
                                                   Values(rank, builder.Int(1)), ir::COrder(rank)));
  }
  const bool is_quiet = name == "dot" && IsDotQuiet();
  if (left->rank() == 1 && right->rank() == 1)
    return VectorProduct({context, left}, {context, right}, name, is_quiet).abstract_value();
  const DotKind kind = KindOf(context, name, dtype);
  // NumPy has special routines for a summed axis of length 1; see runtime/kernels/matmul.cc.
  if (kind == DotKind::kOfCopies && IsComplex(dtype) && left->shape().back()->Is(1))
    RefuseIfExact(context);
  const auto prepared = [&](Value* operand) {
    const ir::Type& type = operand->type;
    // If any order of summation will do, a contiguous copy avoids the slow loop of `matmul`.
    if (name == "dot" && kind == DotKind::kNone && type.layout.packing == ir::Packing::kStrided)
      return CopyAs(context, operand, dtype, type.shape, ir::COrder(type.rank()));
    if (name == "dot" || kind == DotKind::kNone || type.dtype == dtype)
      return CastArray(context, operand, dtype);
    // A generalised ufunc casts each matrix into C order.
    const int batch_rank = std::max(type.rank() - 2, 0);
    ir::Axes order =
        ir::Without(ir::ResultOrder(type.rank(), Values{operand}), ~ir::AllAxes(batch_rank));
    for (int axis = batch_rank; axis < type.rank(); ++axis) order.push_back(axis);
    return CopyAs(context, operand, dtype, type.shape, order);
  };
  Value* first = prepared(left->ir_value);
  Value* second = prepared(right->ir_value);
  if (left->rank() == 1) first = AsMatrix(builder, first, 0);
  if (right->rank() == 1) second = AsMatrix(builder, second, 1);
  BroadcastBatches(context, first, second);
  const int rank = first->type.rank();
  const ir::AxisSet dropped = (left->rank() == 1 ? ir::AxisBit(rank - 2) : 0) |
                              (right->rank() == 1 ? ir::AxisBit(rank - 1) : 0);
  Value* product = ir::Matmul(builder, first, second, dropped, context.deopt.FailureExit());
  RequireOrderFrom(context, product, left->shape().back());
  product->node->Get<ir::MatmulAttributes>().dot = kind;
  product->node->label = name;
  product->node->is_quiet = is_quiet;
  return context.values.Numpy(product);
}

void AddProducts(FunctionTable& table) {
  table.AddNumpyAndMethod("dot", Dot);
  table.AddNumpy("outer", Outer);
  table.AddNumpy("inner", Inner);
  table.AddNumpy("vdot", VDot);
  table.AddNumpy("tensordot", TensorDot);
  table.AddNumpy("matmul", [](Context& context, const Call& call) {
    auto [left, right, out, dtype] = call.Bind(2, {"/x1", "/x2", "out", "*dtype"});
    if (!IsAbsent(dtype)) {
      const Nds wide =
          CastFactors(call, {Nd::Strong(context, left), Nd::Strong(context, right)}, dtype);
      left = wide[0].abstract_value();
      right = wide[1].abstract_value();
    }
    return WriteProductToOut(
        context, ApplyOperator(context, cpython::Operator::kMatmul, {left, right}, false), out);
  });
}

}  // namespace stillframe::capture::numpy
