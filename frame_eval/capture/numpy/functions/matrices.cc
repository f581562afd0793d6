// Diagonals and triangles.
#include <algorithm>

#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::numpy {
namespace {

Value* ParseOffset(Tracer& tracer, const Term* offset) {
  if (offset == nullptr) return tracer.builder.Int(0);
  Value* value = ParseInt(tracer, offset);
  Expect(tracer, FitsIn(tracer.builder, value, DType::kInt32));
  return value;
}

// Compares `row + offset` with `column`.
Nd Compare(Tracer& tracer, const char* ufunc, Value* rows, Value* columns, Value* offset) {
  return Apply(ufunc, {Nd::Count(tracer, rows, 1) + offset, Nd::Count(tracer, columns)});
}

trace::Handler Pattern(const char* ufunc) {
  return [ufunc](Tracer& tracer, const Call& call) {
    const auto [n, m, k, dtype] = call.Bind(1, {"N", "M", "k", "dtype"});
    const Values shape = NewShape(tracer, tracer.terms.Tuple({n, IsAbsent(m) ? n : m}));
    return Compare(tracer, ufunc, shape[0], shape[1], ParseOffset(tracer, k))
        .As(ParseDType(tracer, dtype, DType::kFloat64))
        .term();
  };
}

trace::Handler Triangle(const char* ufunc) {
  return [ufunc](Tracer& tracer, const Call& call) {
    const auto [m, k] = call.Bind(1, {"m", "k"});
    const Nd matrix = Nd::Strong(tracer, m);
    if (matrix.rank() == 0) Refuse(call);
    const Nd is_kept = Compare(tracer, ufunc, matrix.extent(matrix.rank() == 1 ? 0 : -2),
                               matrix.extent(-1), ParseOffset(tracer, k));
    return Where(is_kept, matrix, matrix.Beside(0).As(matrix.dtype())).term();
  };
}

const Term* Diag(Tracer& tracer, const Call& call) {
  const auto [v, k] = call.Bind(1, {"v", "k"});
  ir::Builder& builder = tracer.builder;
  const Nd source = Nd::Strong(tracer, v);
  Value* offset = ParseOffset(tracer, k);
  if (source.rank() == 2) return Diagonal(source, 0, 1, offset).Locked().term();
  if (source.rank() != 1) Refuse(call);
  Value* size = NewShape(tracer, tracer.terms.Python(builder.Add(
                                     source.extent(0), builder.Apply(Op::kAbsolute, {offset}))))[0];
  const Nd matrix = Nd::Zeros(tracer, source.dtype(), {size, size});
  Diagonal(matrix, 0, 1, offset).Slice(0, builder.Int(0), source.extent(0)).Fill(source);
  return matrix.term();
}

Nd DiagonalOf(Tracer& tracer, const Call& call) {
  const auto [a, offset, axis1, axis2] = call.Bind(1, {"a", "offset", "axis1", "axis2"});
  const Nd array = Nd::Strong(tracer, a);
  return Diagonal(array, ParseAxis(tracer, axis1, array.rank(), 0),
                  ParseAxis(tracer, axis2, array.rank(), 1), ParseOffset(tracer, offset));
}

const Term* FillDiagonal(Tracer& tracer, const Call& call) {
  const auto [a, val] = call.Bind(2, {"a", "val"});
  if (!a->is_array() || a->rank() != 2 || !a->writeable || !val->is_scalar()) Refuse(call);
  SetItem(tracer, Diagonal(Nd(tracer, a), 0, 1, tracer.builder.Int(0)).term(),
          tracer.terms.Constant(Py_Ellipsis), val);
  return tracer.terms.None();
}

}  // namespace

Nd Diagonal(const Nd& array, int first_axis, int second_axis, Value* offset) {
  ir::Builder& builder = array.builder();
  if (first_axis == second_axis) trace::Fails("the axes of a diagonal are the same");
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
  // The diagonal takes the place of the outer of its axes.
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
  table.AddNumpy("identity", [](Tracer& tracer, const Call& call) {
    const auto [n, dtype] = call.Bind(1, {"n", "dtype"});
    return Pattern("equal")(
        tracer, {call.name, {n}, {{"dtype", dtype != nullptr ? dtype : tracer.terms.None()}}});
  });
  table.AddNumpy("tril", Triangle("greater_equal"));
  table.AddNumpy("triu", Triangle("less_equal"));
  table.AddNumpy("diag", Diag);
  table.AddNumpyAndMethod("diagonal", [](Tracer& tracer, const Call& call) {
    return DiagonalOf(tracer, call).Locked().term();
  });
  table.AddNumpyAndMethod("trace", [](Tracer& tracer, const Call& call) {
    const Nd diagonal = DiagonalOf(tracer, call);
    return Sum(diagonal.As(WideDType(diagonal.dtype())), ir::AxisBit(diagonal.rank() - 1)).term();
  });
  table.AddNumpy("fill_diagonal", FillDiagonal, FunctionTable::Effect::kOnlyWrites);
}

}  // namespace stillframe::numpy
