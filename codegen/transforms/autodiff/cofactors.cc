#include "codegen/transforms/autodiff/cofactors.h"

#include "codegen/ir/element_loops.h"
#include "codegen/transforms/autodiff/node_rules.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

Value* HasNearlySingular(Writer& writer, Value* matrices, Value* determinants) {
  const auto reduce = [&](Op op, Value* array, AxisSet axes) {
    if (!array->is_array()) return array;
    if (array->type.rank() == 0) return GetElement(writer.builder, array, {});
    Value* reduced = Reduce(writer.builder, op, array, axes, /*keep_axes=*/false, writer.exit());
    reduced->node->is_quiet = true;
    return reduced;
  };
  const int rank = matrices->type.rank();
  Value* rows = reduce(Op::kMaximum, writer.Apply(Op::kAbsolute, {matrices}), AxisBit(rank - 1));
  const Formula bound(writer, reduce(Op::kMultiply, rows, AxisBit(rank - 2)));
  const Formula size = Formula(writer, determinants)(Op::kAbsolute);
  return reduce(Op::kMaximum, size(Op::kLessEqual, tuning::kNearlySingular * bound).value(),
                AllAxes(rank - 2));
}

// Cofactor (i, j) is the determinant of the matrix with the unit vector j in place of its row i.
Value* CofactorsByDefinition(Writer& writer, const Node& call, Value* loop, Value* matrices) {
  Builder& builder = writer.builder;
  const int rank = matrices->type.rank();
  Value* order = matrices->type.shape.back();
  Values shape = matrices->type.shape;
  shape.insert(shape.end(), {order, order});
  Value* count =
      Map(builder, Op::kCount, {builder.Int(0)}, DType::kInt64, {order}, {0}, writer.exit());
  const auto index_along = [&](int axis) {
    Value* column = WithAxes(builder, count, rank + 2, AllAxes(rank + 2) & ~AxisBit(axis));
    return Formula(writer, BroadcastTo(builder, column, shape));
  };
  Value* stacked = WithAxes(builder, matrices, rank + 2, AxisBit(rank - 2) | AxisBit(rank - 1));
  const Formula elements(writer, BroadcastTo(builder, stacked, shape));
  const Formula unit = index_along(rank - 1)(Op::kEqual, index_along(rank + 1))
                           .Choose(elements.Beside(1), elements.Beside(0));
  const Formula replaced =
      index_along(rank - 2)(Op::kEqual, index_along(rank)).Choose(unit, elements);
  Value* cofactors =
      CallCoreLoop(builder, CoreFunction::kDeterminant, loop, {replaced.value()}, {order}, rank,
                   Type::Array(matrices->dtype(), matrices->type.shape, {COrder(rank)}), kInvalid,
                   writer.exit());
  cofactors->node->label = call.label;
  cofactors->node->is_quiet = true;
  return cofactors;
}

Value* CofactorsByInverse(Writer& writer, const Node& call, Value* matrices, Value* determinants) {
  const int rank = matrices->type.rank();
  Value* scale =
      WithAxes(writer.builder, determinants, rank, AxisBit(rank - 2) | AxisBit(rank - 1));
  if (scale->is_array()) scale = BroadcastTo(writer.builder, scale, matrices->type.shape);
  return writer.Apply(Op::kMultiply, {writer.Transposed(Inverse(writer, call, matrices)), scale});
}

}  // namespace

Value* Cofactors(Writer& writer, const Node& call, Value* loop, Value* matrices,
                 Value* determinants) {
  Builder& builder = writer.builder;
  const Type& type = matrices->type;
  // The definition needs two more axes.
  if (type.rank() + 2 > kMaxRank) return CofactorsByInverse(writer, call, matrices, determinants);
  Value* is_small =
      builder.LessEqual(type.shape.back(), builder.Int(tuning::kLargestOrderByDefinition));
  Value* needs_definition =
      builder.And(is_small, HasNearlySingular(writer, matrices, determinants));
  Value* cofactors = NewArray(builder, type.dtype, type.shape, COrder(type.rank()),
                              /*zeroed=*/false, writer.exit());
  const auto store = [&](Value* computed) {
    writer.Assign(cofactors, computed);
    writer.Fence();
    return Values{};
  };
  writer.Fence();
  Branch(
      builder, needs_definition,
      [&] { return store(CofactorsByDefinition(writer, call, loop, matrices)); },
      [&] { return store(CofactorsByInverse(writer, call, matrices, determinants)); });
  return cofactors;
}

}  // namespace stillframe::ir
