#include "codegen/transforms/autodiff/node_rules.h"

#include <algorithm>

#include "codegen/ir/element_loops.h"
#include "codegen/transforms/autodiff/partials.h"

namespace stillframe::ir {
namespace {

// Gives each element the product of all the others, as a prefix product times a suffix product.
// Dividing the whole product by the element would fail for zeros, and wherever it is out of range.
Value* ProductsOfOthers(Writer& writer, Value* source, AxisSet axes) {
  Builder& builder = writer.builder;
  const Values& shape = source->type.shape;
  const Axes all = COrder(source->type.rank());
  const Axes reduced = Without(all, ~axes);
  Value* products = NewArray(builder, source->dtype(), shape, all, /*zeroed=*/false, writer.exit());
  const auto sweep = [&](Values position, bool is_forwards) {
    Values extents(shape.size(), builder.Int(1));
    for (const int axis : reduced) extents[axis] = shape[axis];
    Nest(builder, extents, reduced, {builder.Float(source->dtype(), 1)},
         [&](const Values& steps, const Values& running) {
           for (const int axis : reduced) {
             Value* last = builder.Subtract(shape[axis], builder.Int(1));
             position[axis] = is_forwards ? steps[axis] : builder.Subtract(last, steps[axis]);
           }
           SetElement(builder, products, position,
                      is_forwards
                          ? running[0]
                          : builder.Multiply(GetElement(builder, products, position), running[0]));
           return Values{builder.Multiply(running[0], GetElement(builder, source, position))};
         });
  };
  Nest(builder, shape, Without(all, axes), {}, [&](const Values& position, const Values&) {
    sweep(position, /*is_forwards=*/true);
    sweep(position, /*is_forwards=*/false);
    return Values{};
  });
  writer.Fence();
  return products;
}

}  // namespace

void RequireDerivative(const Node& node) {
  const auto refuse = [&](const Cause& cause) { throw NoDerivative{node.location, cause}; };
  const auto is_complex = [](const Value* value) { return IsComplex(value->dtype()); };
  // If the node only takes an item from a call's result, the message names that call.
  const Node* source =
      node.op == Op::kHost && !node.operands.empty() ? node.operands[0]->node : nullptr;
  const bool takes_from_host = source != nullptr && source->op == Op::kHost &&
                               !node.operands[0]->is_array() &&
                               node.operands[0]->dtype() == DType::kInt64;
  const Node& call = takes_from_host ? *source : node;
  if (call.IsHost(HostRole::kLibraryCall)) refuse({Reason::kNoDerivative, call.label});
  if (node.op == Op::kHost) refuse(Reason::kDerivativeThroughObjects);
  if (std::ranges::any_of(node.operands, is_complex) ||
      std::ranges::any_of(node.results, is_complex))
    refuse(Reason::kDerivativeOfComplexNumbers);
  if (node.op == Op::kTape || node.op == Op::kShadow) refuse(Reason::kSecondDerivativeThroughTape);
  if (node.op == Op::kCallCoreLoop &&
      node.Get<CoreLoopAttributes>().function == CoreFunction::kFourier)
    refuse({Reason::kNoDerivative, node.label});
}

Value* Unreduced(Writer& writer, const Node& reduction, Value* reduced, const Values& shape) {
  if (!reduced->is_array()) return reduced;
  Builder& builder = writer.builder;
  const bool has_all_axes = std::cmp_equal(shape.size(), reduced->type.rank());
  ViewMap map = {Values(reduced->type.rank(), builder.Int(0)), {}};
  for (int axis = 0, own = 0; axis < std::ssize(shape); ++axis) {
    const bool is_reduced = Contains(reduction.Get<ReduceAttributes>().axes, axis);
    map.axes.push_back(
        {is_reduced ? ViewMap::kNewAxis : own, builder.Int(is_reduced ? 0 : 1), shape[axis]});
    own += !is_reduced || has_all_axes ? 1 : 0;
  }
  return View(builder, reduced, map);
}

Formula TimesSlopesOfReduction(Writer& writer, const Node& reduction, const Formula& seed,
                               Value* source, absl::FunctionRef<Value*()> result) {
  const AxisSet axes = reduction.Get<ReduceAttributes>().axes;
  if (reduction.Get<ReduceAttributes>().combine == Op::kMultiply) {
    const Formula others(writer, ProductsOfOthers(writer, source, axes));
    return ZeroWhereAbsorbed(seed * others, {seed, others});
  }
  // The elements that tie share the derivative.
  const auto spread = [&](Value* reduced) {
    return Formula(writer, Unreduced(writer, reduction, reduced, source->type.shape));
  };
  const Formula is_it =
      Formula(writer, source)(Op::kEqual, spread(result())).Choose(seed.Beside(1), seed.Beside(0));
  return ZeroWhereAbsorbed(seed * (is_it / spread(writer.Sum(is_it.value(), axes, true))), {seed});
}

Value* WithAxes(Builder& builder, Value* array, int rank, AxisSet missing) {
  if (missing == 0 || !array->is_array()) return array;
  ViewMap map = ViewMap::Identity(builder, array);
  for (int axis = 0; axis < rank; ++axis) {
    if (Contains(missing, axis))
      map.axes.insert(map.axes.begin() + axis, {ViewMap::kNewAxis, builder.Int(0), builder.Int(1)});
  }
  return View(builder, array, map);
}

Value* CallLapack(Writer& writer, const Node& original, Value* loop, const Values& operands,
                  const Values& extents, const Type& like) {
  const auto& call = original.Get<CoreLoopAttributes>();
  const bool inverts = loop == writer.request.inverse();
  Value* result = CallCoreLoop(writer.builder, inverts ? CoreFunction::kInverse : call.function,
                               loop, operands, extents, call.batch_rank,
                               Type::Array(like.dtype, like.shape, {COrder(like.rank())}), kInvalid,
                               writer.exit());
  result->node->label = inverts ? "np.linalg.inv" : original.label;
  result->node->is_quiet = true;
  return result;
}

Value* Inverse(Writer& writer, const Node& original, Value* matrices) {
  return CallLapack(writer, original, writer.request.inverse(), {matrices},
                    {matrices->type.shape.back()}, matrices->type);
}

Value* LowerHalf(Writer& writer, Value* matrices) {
  Builder& builder = writer.builder;
  const Values shape = matrices->type.shape;
  Value* count =
      Map(builder, Op::kCount, {builder.Int(0)}, DType::kInt64, {shape.back()}, {0}, writer.exit());
  const Formula columns(writer, BroadcastTo(builder, count, shape));
  const Formula rows(writer, writer.Transposed(columns.value()));
  const Formula whole(writer, matrices);
  return columns(Op::kLess, rows)
      .Choose(whole, columns(Op::kEqual, rows).Choose(0.5 * whole, whole.Beside(0)))
      .value();
}

}  // namespace stillframe::ir
