// Captures `solve`, `inv`, `det`, `cholesky` and `norm` of `np.linalg`. All but `norm` call the
// inner loops of NumPy's own gufuncs, so the results have the same bits.
#include <cmath>

#include "frame_eval/capture/numpy/broadcast.h"
#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture::numpy {
namespace {

// NumPy calls LAPACK in double precision, and rounds the result if all the operands are in single
// precision.
DType ResultDType(const Call& call, Nds operands) {
  for (Nd& operand : operands) {
    if (operand.dtype() == DType::kFloat16) Refuse(call);
    operand = Nd(operand.context(), operand.builder().Float(InexactDType(operand.dtype()), 0));
  }
  return CommonDType(operands);
}

Value* SizeOfSquareMatrix(const Call& call, const Nd& matrix) {
  if (matrix.rank() < 2) Refuse(call);
  RequireEqual(matrix.context(), matrix.extent(-1), matrix.extent(-2));
  Expect(matrix.context(), matrix.builder().Less(matrix.builder().Int(0), matrix.extent(-1)));
  return matrix.extent(-1);
}

// The loop sets the invalid flag in the cases where NumPy raises. `core` is the result's shape
// after the batch axes.
const AbstractValue* CallLapack(const Call& call, ir::CoreFunction function, const char* name,
                                const Nds& operands, const Values& extents, const Values& core) {
  Context& context = operands[0].context();
  const DType result = ResultDType(call, operands);
  const DType dtype = IsComplex(result) ? DType::kComplex128 : DType::kFloat64;
  const PyRef gufunc = FindInModule("numpy.linalg._umath_linalg", name);
  if (!gufunc) Refuse(call);
  const int batch_rank = operands[0].rank() - 2;
  Values arrays;
  std::vector<ir::Layout> batches;
  for (const Nd& operand : operands) {
    arrays.push_back(operand.As(dtype).value());
    // NumPy casts before it broadcasts, so a broadcast axis must not influence the memory order.
    batches.push_back({ir::Without(operand.value()->type.layout.order, ~ir::AllAxes(batch_rank))});
  }
  const std::array layouts = {&std::as_const(batches).front(), &std::as_const(batches).back()};
  ir::Axes order = ir::ResultOrder(batch_rank, absl::MakeConstSpan(layouts));
  Values shape(operands[0].shape().begin(), operands[0].shape().begin() + batch_rank);
  for (Value* extent : core) {
    order.push_back(static_cast<int>(shape.size()));
    shape.push_back(extent);
  }
  Value* loop = AddressOfLoop(context, gufunc.get(), std::vector(operands.size() + 1, dtype));
  Value* output =
      ir::CallCoreLoop(context.builder, function, loop, arrays, extents, batch_rank,
                       ir::Type::Array(dtype, shape, {order}),
                       core.empty() ? kAllFpErrors : kInvalid, context.deopt.FailureExit());
  output->node->label = call.name;
  return Nd(context, Unwrap(context, context.values.Numpy(output))).As(result).abstract_value();
}

core::Handler OfOneMatrix(ir::CoreFunction function, const char* name) {
  return [function, name](Context& context, const Call& call) {
    const Nd matrix = Nd::Strong(context, call.Bind(1, {"/a"})[0]);
    Value* order = SizeOfSquareMatrix(call, matrix);
    return CallLapack(call, function, name, {matrix}, {order},
                      function == ir::CoreFunction::kDeterminant ? Values{} : Values{order, order});
  };
}

const AbstractValue* Solve(Context& context, const Call& call) {
  const auto [a, b] = call.Bind(2, {"a", "b"});
  Nds sides = {Nd::Strong(context, a), Nd::Strong(context, b)};
  Value* order = SizeOfSquareMatrix(call, sides[0]);
  if (sides[1].rank() == 0) Refuse(call);
  const bool is_vector = sides[1].rank() == 1;
  const Values core(sides[1].shape().end() - (is_vector ? 1 : 2), sides[1].shape().end());
  RequireEqual(context, core[0], order);
  Values batch(std::max(sides[0].rank(), sides[1].rank()) - 2, context.builder.Int(1));
  for (const Nd& side : sides) {
    for (int axis = 0; axis < side.rank() - 2; ++axis)
      batch.end()[-1 - axis] =
          CommonExtent(context, batch.end()[-1 - axis], side.extent(-3 - axis));
  }
  for (Nd& side : sides) {
    Values shape = batch;
    shape.insert(shape.end(), side.shape().end() - std::min(side.rank(), 2), side.shape().end());
    side = side.Broadcast(shape);
  }
  return CallLapack(call, ir::CoreFunction::kSolve, is_vector ? "solve1" : "solve", sides, core,
                    core);
}

// As in NumPy, this takes dot products of the elements in memory order.
Nd SquaredLength(const Nd& source) {
  Context& context = source.context();
  const AbstractValue* flat = source.Transpose(source.order()).InCOrder().Flat().abstract_value();
  const auto square = [&](const AbstractValue* vector) {
    return Nd(context, Matmul(context, vector, vector, "dot"));
  };
  if (!IsComplex(source.dtype())) return square(flat);
  const Nd real = square(GetAttribute(context, flat, "real"));
  const Nd imaginary = square(GetAttribute(context, flat, "imag"));
  // This uses the operator rather than the ufunc, so that a warning names "scalar add".
  return {context, ApplyOperator(context, cpython::Operator::kAdd,
                                 {real.abstract_value(), imaginary.abstract_value()},
                                 /*in_place=*/false)};
}

const AbstractValue* Norm(Context& context, const Call& call) {
  const auto [x, ord, axis, keepdims] = call.Bind(1, {"x", "ord", "axis", "keepdims"});
  const Nd given = Nd::Strong(context, x);
  RefuseIfBroadcast({given});
  const Nd source = given.As(InexactDType(given.dtype()));
  const ir::AxisSet axes = ReducedAxes(source, axis);
  const int count = std::popcount(axes);
  if (source.dtype() == DType::kFloat16 || count == 0 ||
      (count > 2 && !(IsAbsent(axis) && IsAbsent(ord))))
    Refuse(call);
  const bool keeps_axes = ParseFlag(context, keepdims);
  const auto is = [&](double number) {
    return count == 1 && ord->is_scalar() && !IsComplex(ord->dtype()) &&
           (ord->ir_value->is_constant()
                ? ord->ir_value->AsDouble() == number
                : std::isinf(number) == IsFloat(ord->dtype()) &&
                      context.deopt.Speculate(
                          context.builder.Equal(
                              context.builder.Cast(ord->ir_value, DType::kFloat64),
                              context.builder.Float(DType::kFloat64, number)),
                          Reason::kNormOfAnotherOrder));
  };
  if (IsAbsent(ord) || is(2) || (count == 2 && ParseText(context, ord, "") == "fro")) {
    if (IsAbsent(axis) && context.policy.needs_exact_bits) {
      const Nd length = Apply("sqrt", {SquaredLength(source)});
      return (keeps_axes ? length.Reshape(Values(source.rank(), context.builder.Int(1))) : length)
          .abstract_value();
    }
    if (IsAbsent(axis) && !keeps_axes && !IsComplex(source.dtype()))
      return Apply("sqrt", {SumOfProducts({source, source}, axes, "dot", IsDotQuiet())})
          .abstract_value();
    const Nd squares = IsComplex(source.dtype()) && !IsAbsent(axis)
                           ? (Apply("conjugate", {source}) * source).Real()
                           : source.SquaredModulus();
    return Apply("sqrt", {Sum(squares, axes, keeps_axes)}).abstract_value();
  }
  if (is(1)) return Sum(Abs(source), axes, keeps_axes).abstract_value();
  if (!is(INFINITY)) Refuse(call);
  Expect(context, context.builder.Less(context.builder.Int(0), source.size()));
  return Reduce(Op::kMaximum, Abs(source), axes, keeps_axes).abstract_value();
}

}  // namespace

void AddLinearAlgebra(FunctionTable& table) {
  table.AddNumpy("linalg.solve", Solve);
  table.AddNumpy("linalg.inv", OfOneMatrix(ir::CoreFunction::kInverse, "inv"));
  table.AddNumpy("linalg.det", OfOneMatrix(ir::CoreFunction::kDeterminant, "det"));
  table.AddNumpy("linalg.cholesky", OfOneMatrix(ir::CoreFunction::kCholesky, "cholesky_lo"));
  table.AddNumpy("linalg.norm", Norm);
}

}  // namespace stillframe::capture::numpy
