// `@`, `dot` and the other products.
#include <algorithm>

#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/broadcast.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::numpy {
namespace {

using runtime::DotKind;

// Names the errors of the maps between the factors and the value.
void Label(Value* value, const Nds& factors, const std::string& name, bool is_quiet) {
  ir::Node* node = value->node;
  if (!value->is_array() || node == nullptr || node->symbol == name ||
      std::ranges::count(factors, value, &Nd::value) != 0)
    return;
  if (node->op == Op::kView) return Label(node->operands[0], factors, name, is_quiet);
  node->symbol = name;
  node->is_quiet = is_quiet;
  for (Value* operand : node->operands) Label(operand, factors, name, is_quiet);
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

DotKind KindOf(const Tracer& tracer, const std::string& name, DType dtype) {
  if (!IsInexact(dtype) || !tracer.NeedsExactBits()) return DotKind::kNone;
  return name == "dot" && dtype != DType::kFloat16 ? DotKind::kOfCopies : DotKind::kInPlace;
}

// A real one is a sum, which may fuse or be differentiated. See codegen/passes/choose_products.h.
Nd VectorProduct(const Nd& left, const Nd& right, const std::string& name, bool is_quiet) {
  Tracer& tracer = left.tracer();
  const DType dtype = CommonDType({left, right});
  const DotKind kind = KindOf(tracer, name, dtype);
  if (kind == DotKind::kNone || dtype == DType::kFloat32 || dtype == DType::kFloat64) {
    const Nd sum = SumOfProducts({left, right}, 1, name, is_quiet);
    if (kind != DotKind::kNone) sum.value()->node->dot = kind;
    return sum;
  }
  const Nd product(tracer, Matmul(tracer, left.Expand(0).term(), right.term(), name));
  product.value()->node->is_quiet = is_quiet;
  return product.At(0, 0);
}

const Term* Dot(Tracer& tracer, const Call& call) {
  const auto [first, second, out] = call.Bind(2, {"a", "b", "out"});
  const Term* a = Nd::Strong(tracer, first).term();
  const Term* b = Nd::Strong(tracer, second).term();
  const bool is_product = std::min(a->rank(), b->rank()) > 0 && std::max(a->rank(), b->rank()) <= 2;
  if (!IsAbsent(out) &&
      (!is_product || !out->is_array() || out->rank() == 0 || !out->value->type.IsCContiguous()))
    trace::Unsupported("`" + call.name + "` with this `out=`", "Assign the result instead.");
  if (!is_product) Refuse(call);
  return Deliver(tracer, Matmul(tracer, a, b, "dot"), out);
}

const Term* Outer(Tracer& tracer, const Call& call) {
  const auto [a, b, out] = call.Bind(2, {"a", "b", "out"});
  return ApplyUfunc(
      tracer, "multiply",
      {Nd::Strong(tracer, a).Flat().Expand(1).term(), Nd::Strong(tracer, b).Flat().term()},
      IsAbsent(out) ? nullptr : out);
}

const Term* VDot(Tracer& tracer, const Call& call) {
  const auto [a, b] = call.Bind(2, {"/a", "/b"});
  const Nd left = Nd::Strong(tracer, a).Flat();
  const Nd right = Nd::Strong(tracer, b).Flat();
  RequireEqual(tracer, left.extent(0), right.extent(0));
  // NumPy has a routine that conjugates, and may flatten a view without a copy.
  const auto is_view_of_matrix = [](const Term* term) {
    return term->is_array() && term->rank() > 1 &&
           term->value->type.layout.packing != ir::Packing::kContiguous;
  };
  const DType dtype = CommonDType({left, right});
  if (IsFloat(dtype)) RefuseIfBroadcast({Nd::Strong(tracer, a), Nd::Strong(tracer, b)});
  if (IsComplex(dtype) || (IsFloat(dtype) && (is_view_of_matrix(a) || is_view_of_matrix(b))))
    RefuseIfExact(tracer);
  return VectorProduct(IsComplex(left.dtype()) ? Apply("conjugate", {left}) : left, right, "vdot",
                       /*is_quiet=*/true)
      .term();
}

// Sums along pairs of axes, as one product of matrices.
Nd Contract(const Nd& left, const ir::Axes& left_axes, const Nd& right,
            const ir::Axes& right_axes) {
  Tracer& tracer = left.tracer();
  if (left_axes.size() != right_axes.size()) trace::Fails("shapes do not match");
  for (size_t i = 0; i < left_axes.size(); ++i)
    RequireEqual(tracer, left.extent(left_axes[i]), right.extent(right_axes[i]));
  Values shape;
  const auto as_matrix = [&](const Nd& array, const ir::Axes& summed, bool is_left) {
    const ir::Axes kept = ir::Without(ir::COrder(array.rank()), SetOf(summed));
    for (const int axis : kept) shape.push_back(array.extent(axis));
    ir::Axes permutation;
    Values sizes;
    for (const ir::Axes* group : {is_left ? &kept : &summed, is_left ? &summed : &kept}) {
      sizes.push_back(tracer.builder.Int(1));
      for (const int axis : *group)
        sizes.back() =
            ProductOfExtents(tracer, sizes.back(), array.extent(permutation.emplace_back(axis)));
    }
    const Nd moved = array.Transpose(permutation);
    if (kept.size() == 1 && summed.size() == 1) return moved.term();
    // NumPy's reshape avoids a copy where it can, and BLAS then sees other strides.
    const ir::Type& type = moved.value()->type;
    if (KindOf(tracer, "dot", CommonDType({left, right})) == DotKind::kNone || type.IsCContiguous())
      return moved.Reshape(sizes).term();
    ir::Axes swapped = ir::COrder(moved.rank());
    std::ranges::rotate(swapped, swapped.begin() + std::ssize(is_left ? kept : summed));
    const Nd other_way = moved.Transpose(swapped);
    if (other_way.value()->type.IsCContiguous())
      return other_way.Reshape({sizes[1], sizes[0]}).Transpose({1, 0}).term();
    if (type.layout.packing != ir::Packing::kContiguous) RefuseIfExact(tracer);
    return moved.Reshape(sizes).term();
  };
  const Term* first = as_matrix(left, left_axes, true);
  const Nd product(tracer, Matmul(tracer, first, as_matrix(right, right_axes, false), "dot"));
  if (shape.size() > kMaxRank) trace::Fails("an array has too many axes");
  return product.Reshape(shape);
}

const Term* TensorDot(Tracer& tracer, const Call& call) {
  const auto [a, b, axes] = call.Bind(2, {"a", "b", "axes"});
  const Nd left = Nd::Strong(tracer, a);
  const Nd right = Nd::Strong(tracer, b);
  if (const std::optional<Terms> pair = axes != nullptr ? ShortItems(tracer, axes) : std::nullopt) {
    if (pair->size() != 2 || std::ranges::any_of(*pair, IsAbsent)) Refuse(call);
    return Contract(left, ParseAxes(tracer, (*pair)[0], left.rank()), right,
                    ParseAxes(tracer, (*pair)[1], right.rank()))
        .term();
  }
  const int count = ParseSmallInt(tracer, axes, 2);
  if (count < 0 || count > std::min(left.rank(), right.rank())) Refuse(call);
  return Contract(left, ir::Without(ir::COrder(left.rank()), ir::AllAxes(left.rank() - count)),
                  right, ir::COrder(count))
      .term();
}

const Term* Inner(Tracer& tracer, const Call& call) {
  const auto [a, b] = call.Bind(2, {"/a", "/b"});
  const Nd left = Nd::Strong(tracer, a);
  const Nd right = Nd::Strong(tracer, b);
  if (std::min(left.rank(), right.rank()) == 0 || std::max(left.rank(), right.rank()) > 2)
    Refuse(call);
  return Matmul(tracer, left.term(), right.Move(right.rank() - 1, 0).term(), "dot");
}

}  // namespace

Nds Widened(const Call& call, Nds factors, const Term* dtype) {
  if (IsAbsent(dtype)) return factors;
  const DType wide = ParseDType(factors[0].tracer(), dtype, DType::kInt64);
  for (Nd& factor : factors) {
    if (!IsInteger(wide) || IsInexact(factor.dtype()) ||
        !ir::Interval::Of(factor.dtype()).Within(ir::Interval::Of(wide)))
      Refuse(call);
    factor = factor.As(wide);
  }
  return factors;
}

bool IsDotQuiet() { return NumpyRelease() < Release{2, 3}; }

const Term* DeliverProduct(Tracer& tracer, const Term* product, const Term* out) {
  // BLAS would be given the strides of the output.
  if (!IsAbsent(out) && out->is_array() && IsInexact(product->dtype()) &&
      !out->value->type.IsCContiguous())
    RefuseIfExact(tracer);
  return Deliver(tracer, product, out);
}

Nd SumOfProducts(const Nds& factors, ir::AxisSet axes, const std::string& name, bool is_quiet) {
  const DType dtype = CommonDType(factors);
  const DType wide = dtype == DType::kFloat16 ? DType::kFloat32 : dtype;
  Nd product = factors[0].As(wide);
  for (size_t i = 1; i < factors.size(); ++i) product = product * factors[i].As(wide);
  Label(product.value(), factors, name, is_quiet);
  Tracer& tracer = product.tracer();
  const bool keeps_order = IsInexact(dtype) && tracer.NeedsExactBits();
  if (keeps_order && factors.size() > 2) {
    Values all;
    for (const Nd& factor : factors) all.push_back(factor.AtLeast(product.rank()).value());
    product = product.InOrder(ir::ResultOrder(product.rank(), all));
  }
  const Nd sum = keeps_order ? Nd(tracer, ir::Reduce(tracer.builder, Op::kAdd, product.value(),
                                                     axes, false, tracer.FailureExit()))
                             : Sum(product, axes);
  if (ir::Node* node = sum.value()->node; node != nullptr && node->op == Op::kReduce) {
    node->symbol = name;
    node->is_quiet = is_quiet;
  }
  return sum.As(dtype);
}

const Term* Matmul(Tracer& tracer, const Term* left, const Term* right, const std::string& name) {
  if (left->rank() == 0 || right->rank() == 0) trace::Fails("an operand of `@` is a scalar");
  ir::Builder& builder = tracer.builder;
  const DType dtype = ResolveLoop("matmul", {left, right})[0];
  tracer.Check(builder.Equal(left->shape().back(), right->shape()[std::max(right->rank() - 2, 0)]),
               "shapes do not match");
  // `dot` takes two single elements as scalars, which shows in the sign of a zero.
  if (name == "dot" && Nd(tracer, left).size()->Is(1) && Nd(tracer, right).size()->Is(1)) {
    if (IsComplex(dtype)) RefuseIfExact(tracer);
    const Nds factors = {Nd(tracer, left).Flat(), Nd(tracer, right).Flat()};
    const Nd products = factors[0] * factors[1];
    Label(products.value(), factors, name, IsDotQuiet());
    const Nd product = products.At(0, 0);
    const int rank = left->rank() + right->rank() - 2;
    return rank == 0 ? product.term()
                     : tracer.terms.Numpy(CopyAs(tracer, product.value(), dtype,
                                                 Values(rank, builder.Int(1)), ir::COrder(rank)));
  }
  const bool is_quiet = name == "dot" && IsDotQuiet();
  if (left->rank() == 1 && right->rank() == 1)
    return VectorProduct({tracer, left}, {tracer, right}, name, is_quiet).term();
  const DotKind kind = KindOf(tracer, name, dtype);
  // NumPy has routines of its own for that; see runtime/kernels/matmul.cc.
  if (kind == DotKind::kOfCopies && IsComplex(dtype) && left->shape().back()->Is(1))
    RefuseIfExact(tracer);
  const auto prepared = [&](Value* operand) {
    const ir::Type& type = operand->type;
    // Where any order will do, a copy spares `matmul`'s slow loop.
    if (name == "dot" && kind == DotKind::kNone && type.layout.packing == ir::Packing::kStrided)
      return CopyAs(tracer, operand, dtype, type.shape, ir::COrder(type.rank()));
    if (name == "dot" || kind == DotKind::kNone || type.dtype == dtype)
      return CastArray(tracer, operand, dtype);
    // A generalised ufunc casts each matrix into C order.
    const int batch_rank = std::max(type.rank() - 2, 0);
    ir::Axes order =
        ir::Without(ir::ResultOrder(type.rank(), Values{operand}), ~ir::AllAxes(batch_rank));
    for (int axis = batch_rank; axis < type.rank(); ++axis) order.push_back(axis);
    return CopyAs(tracer, operand, dtype, type.shape, order);
  };
  Value* first = prepared(left->value);
  Value* second = prepared(right->value);
  if (left->rank() == 1) first = AsMatrix(builder, first, 0);
  if (right->rank() == 1) second = AsMatrix(builder, second, 1);
  BroadcastBatches(tracer, first, second);
  const int rank = first->type.rank();
  const ir::AxisSet dropped = (left->rank() == 1 ? ir::AxisBit(rank - 2) : 0) |
                              (right->rank() == 1 ? ir::AxisBit(rank - 1) : 0);
  Value* product = ir::Matmul(builder, first, second, dropped, tracer.FailureExit());
  RequireOrderFrom(tracer, product, left->shape().back());
  product->node->dot = kind;
  product->node->symbol = name;
  product->node->is_quiet = is_quiet;
  return tracer.terms.Numpy(product);
}

void AddProducts(FunctionTable& table) {
  table.AddNumpyAndMethod("dot", Dot);
  table.AddNumpy("outer", Outer);
  table.AddNumpy("inner", Inner);
  table.AddNumpy("vdot", VDot);
  table.AddNumpy("tensordot", TensorDot);
  table.AddNumpy("matmul", [](Tracer& tracer, const Call& call) {
    auto [left, right, out, dtype] = call.Bind(2, {"/x1", "/x2", "out", "*dtype"});
    if (!IsAbsent(dtype)) {
      const Nds wide = Widened(call, {Nd::Strong(tracer, left), Nd::Strong(tracer, right)}, dtype);
      left = wide[0].term();
      right = wide[1].term();
    }
    return DeliverProduct(
        tracer, ApplyOperator(tracer, cpython::Operator::kMatmul, {left, right}, false), out);
  });
}

}  // namespace stillframe::numpy
