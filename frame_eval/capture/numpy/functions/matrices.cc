// Captures the functions on diagonals and triangles of matrices, such as `eye`, `diag`, `tril` and
// `trace`. A diagonal is a strided view, and a pattern is a comparison of row and column numbers.
#include <algorithm>

#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture::numpy {
namespace {

Value* ParseOffset(Context& context, const AbstractValue* offset) {
  if (offset == nullptr) return context.builder.Int(0);
  Value* value = ParseInt(context, offset);
  Expect(context, FitsIn(context.builder, value, DType::kInt32));
  return value;
}

// Compares `row + offset` with `column`.
Nd Compare(Context& context, const char* ufunc, Value* rows, Value* columns, Value* offset) {
  return Apply(ufunc, {Nd::Count(context, rows, 1) + offset, Nd::Count(context, columns)});
}

core::Handler Pattern(const char* ufunc) {
  return [ufunc](Context& context, const Call& call) {
    const auto [n, m, k, dtype] = call.Bind(1, {"N", "M", "k", "dtype"});
    const Values shape = NewShape(context, context.values.Tuple({n, IsAbsent(m) ? n : m}));
    return Compare(context, ufunc, shape[0], shape[1], ParseOffset(context, k))
        .As(ParseDType(context, dtype, DType::kFloat64))
        .abstract_value();
  };
}

core::Handler Triangle(const char* ufunc) {
  return [ufunc](Context& context, const Call& call) {
    const auto [m, k] = call.Bind(1, {"m", "k"});
    const Nd matrix = Nd::Strong(context, m);
    if (matrix.rank() == 0) Refuse(call);
    const Nd is_kept = Compare(context, ufunc, matrix.extent(matrix.rank() == 1 ? 0 : -2),
                               matrix.extent(-1), ParseOffset(context, k));
    return Where(is_kept, matrix, matrix.AsOperand(0).As(matrix.dtype())).abstract_value();
  };
}

const AbstractValue* Diag(Context& context, const Call& call) {
  const auto [v, k] = call.Bind(1, {"v", "k"});
  ir::Builder& builder = context.builder;
  const Nd source = Nd::Strong(context, v);
  Value* offset = ParseOffset(context, k);
  if (source.rank() == 2) return Diagonal(source, 0, 1, offset).ReadOnly().abstract_value();
  if (source.rank() != 1) Refuse(call);
  Value* size =
      NewShape(context, context.values.Python(builder.Add(
                            source.extent(0), builder.Apply(Op::kAbsolute, {offset}))))[0];
  const Nd matrix = Nd::Zeros(context, source.dtype(), {size, size});
  Diagonal(matrix, 0, 1, offset).Slice(0, builder.Int(0), source.extent(0)).Fill(source);
  return matrix.abstract_value();
}

Nd DiagonalOf(Context& context, const Call& call) {
  const auto [a, offset, axis1, axis2] = call.Bind(1, {"a", "offset", "axis1", "axis2"});
  const Nd array = Nd::Strong(context, a);
  return Diagonal(array, ParseAxis(context, axis1, array.rank(), 0),
                  ParseAxis(context, axis2, array.rank(), 1), ParseOffset(context, offset));
}

const AbstractValue* FillDiagonal(Context& context, const Call& call) {
  const auto [a, val] = call.Bind(2, {"a", "val"});
  if (!a->is_array() || a->rank() != 2 || !a->writeable || !val->is_scalar()) Refuse(call);
  SetItem(context, Diagonal(Nd(context, a), 0, 1, context.builder.Int(0)).abstract_value(),
          context.values.Constant(Py_Ellipsis), val);
  return context.values.None();
}

}  // namespace

Nd Diagonal(const Nd& array, int first_axis, int second_axis, Value* offset) {
  ir::Builder& builder = array.builder();
  if (first_axis == second_axis) core::BailOut(Reason::kAxesOfDiagonalSame);
  Value* zero = builder.Int(0);
  Value* row = builder.Maximum(builder.Subtract(zero, offset), zero);
  Value* column = builder.Maximum(offset, zero);
  Value* length =
      builder.Maximum(builder.Minimum(builder.Subtract(array.extent(first_axis), row),
                                      builder.Subtract(array.extent(second_axis), column)),
                      zero);
  const ir::Axes others = ir::Without(ir::COrder(array.rank()), SetOf({first_axis, second_axis}));
  Values shape;
  Values strides;
  for (const int axis : others) {
    shape.push_back(array.extent(axis));
    strides.push_back(array.stride(axis));
  }
  shape.push_back(builder.Assume(length, ir::kExtentRange));
  strides.push_back(builder.Add(array.stride(first_axis), array.stride(second_axis)));
  // In the memory order, the diagonal takes the place of the outer of its two axes.
  ir::Axes order;
  for (const int axis : array.value()->type.layout.order) {
    const int own = static_cast<int>(std::ranges::find(others, axis) - others.begin());
    if (std::ranges::count(order, own) == 0) order.push_back(own);
  }
  Value* start = builder.Add(builder.Multiply(row, array.stride(first_axis)),
                             builder.Multiply(column, array.stride(second_axis)));
  return array.Restride(array.dtype(), start, shape, strides, {order, ir::Packing::kStrided});
}

void AddMatrices(FunctionTable& table) {
  table.AddNumpy("eye", Pattern("equal"));
  table.AddNumpy("tri", Pattern("greater_equal"));
  table.AddNumpy("identity", [](Context& context, const Call& call) {
    const auto [n, dtype] = call.Bind(1, {"n", "dtype"});
    return Pattern("equal")(
        context, {call.name, {n}, {{"dtype", dtype != nullptr ? dtype : context.values.None()}}});
  });
  table.AddNumpy("tril", Triangle("greater_equal"));
  table.AddNumpy("triu", Triangle("less_equal"));
  table.AddNumpy("diag", Diag);
  table.AddNumpyAndMethod("diagonal", [](Context& context, const Call& call) {
    return DiagonalOf(context, call).ReadOnly().abstract_value();
  });
  table.AddNumpyAndMethod("trace", [](Context& context, const Call& call) {
    const Nd diagonal = DiagonalOf(context, call);
    return Sum(diagonal.As(WideDType(diagonal.dtype())), ir::AxisBit(diagonal.rank() - 1))
        .abstract_value();
  });
  table.AddNumpy("fill_diagonal", FillDiagonal, FunctionTable::Effect::kOnlyWrites);
}

}  // namespace stillframe::capture::numpy
