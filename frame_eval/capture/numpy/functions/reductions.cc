// Reductions over any axes.

#include <ranges>
#include "codegen/ir/kernel.h"
#include "frame_eval/capture/numpy/arguments.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/masks.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/capture/numpy/zeros.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::numpy {
namespace {

Values ExtentsAlong(const Nd& source, ir::AxisSet axes) {
  Values extents;
  for (const int axis : ir::Without(ir::COrder(source.rank()), ~axes))
    extents.push_back(source.extent(axis));
  return extents;
}

// Where the innermost summed axes of a view do not run on into each other, NumPy copies them into
// its buffer. That changes nothing if they all fit.
void ExpectOneRun(const Nd& source, ir::AxisSet axes) {
  const ir::Type& type = source.value()->type;
  if (type.layout.packing == ir::Packing::kContiguous &&
      std::ssize(type.layout.order) + std::popcount(type.UnitAxes()) >= type.rank())
    return;
  Values extents;
  const ir::Axes order = ir::Without(source.order(), type.UnitAxes());
  for (const int axis : std::views::reverse(order)) {
    if (!ir::Contains(axes, axis)) break;
    extents.push_back(source.extent(axis));
  }
  if (extents.size() > 1) ExpectFewTerms(source.tracer(), extents);
}

// By the operator, whose warnings name the arithmetic of scalars.
Nd Quotient(const Nd& total, const Nd& count) {
  return {total.tracer(), ApplyOperator(total.tracer(), cpython::Operator::kDivide,
                                        {total.term(), count.term()}, /*in_place=*/false)};
}

trace::Handler SumOrProduct(Op combine) {
  return [combine](Tracer& tracer, const Call& call) {
    const auto [a, axis, dtype, out, keepdims] =
        call.Bind(1, {"a", "axis", "dtype", "out", "keepdims"});
    const Nd source = Nd::Strong(tracer, a);
    const ir::AxisSet axes = ReducedAxes(source, axis);
    return Deliver(tracer,
                   ReduceAs(combine, source, ParseDType(tracer, dtype, WideDType(source.dtype())),
                            axes, ParseFlag(tracer, keepdims))
                       .term(),
                   out);
  };
}

// With `of_truth`, this is `any` or `all`.
trace::Handler ExtremumFunction(Op combine, bool of_truth) {
  return [combine, of_truth](Tracer& tracer, const Call& call) {
    const auto [a, axis, out, keepdims] = call.Bind(1, {"a", "axis", "out", "keepdims"});
    const Nd source = Nd::Strong(tracer, a);
    const ir::AxisSet axes = ReducedAxes(source, axis);
    if (!of_truth) CheckedCount(source, axes);
    return Deliver(tracer,
                   Extremum(combine, of_truth ? source.As(DType::kBool) : source, axes,
                            ParseFlag(tracer, keepdims))
                       .term(),
                   out);
  };
}

const Term* MeanFunction(Tracer& tracer, const Call& call) {
  const auto [a, axis, dtype, out, keepdims] =
      call.Bind(1, {"a", "axis", "dtype", "out", "keepdims"});
  const Nd source = Nd::Strong(tracer, a);
  const std::optional<DType> wanted =
      IsAbsent(dtype) ? std::nullopt : std::optional(ParseDType(tracer, dtype, DType::kFloat64));
  return Deliver(
      tracer, Mean(source, ReducedAxes(source, axis), ParseFlag(tracer, keepdims), wanted).term(),
      out);
}

const Term* PeakToPeak(Tracer& tracer, const Call& call) {
  const auto [a, axis, out, keepdims] = call.Bind(1, {"a", "axis", "out", "keepdims"});
  const Nd source = Nd::Strong(tracer, a);
  const ir::AxisSet axes = ReducedAxes(source, axis);
  CheckedCount(source, axes);
  const bool keeps_axes = ParseFlag(tracer, keepdims);
  return Deliver(tracer,
                 (Extremum(Op::kMaximum, source, axes, keeps_axes) -
                  Extremum(Op::kMinimum, source, axes, keeps_axes))
                     .term(),
                 out);
}

const Term* CountNonzero(Tracer& tracer, const Call& call) {
  const auto [a, axis, keepdims] = call.Bind(1, {"a", "axis", "*keepdims"});
  const Nd source = Nd::Strong(tracer, a);
  const bool keeps_axes = ParseFlag(tracer, keepdims);
  const Nd count =
      Sum(source.As(DType::kBool).As(DType::kInt64), ReducedAxes(source, axis), keeps_axes);
  if (!IsAbsent(axis) || keeps_axes) return count.term();
  // Its type depends on NumPy's version.
  const PyRef sample =
      PyRef::Steal(PyObject_CallOneArg(FindInModule("numpy", "count_nonzero").get(), Py_True));
  if (!sample) trace::Fails(TakeErrorText());
  return PyLong_CheckExact(sample.get()) ? tracer.terms.Python(count.value()) : count.term();
}

}  // namespace

Nd Reduce(Op combine, const Nd& source, ir::AxisSet axes, bool keeps_axes) {
  Tracer& tracer = source.tracer();
  ir::Builder& builder = tracer.builder;
  const DType dtype = source.dtype();
  if (source.rank() == 0) {
    Value* scalar = source.Get({});
    // A sum starts from +0, which a -0 does not survive.
    return combine == Op::kAdd && IsInexact(dtype)
               ? Nd(tracer, builder.Float(dtype, 0)) + Nd(tracer, scalar)
               : Nd(tracer, scalar);
  }
  if (IsComplex(dtype) && combine != Op::kAdd)
    trace::Unsupported("this reduction of complex numbers");
  if (dtype == DType::kFloat16) {
    // NumPy rounds after each row, so only whole rows can be done at once.
    const ir::Axes order = ir::ResultOrder(source.rank(), Values{source.value()});
    const bool are_rows = source.rank() == 1 || (axes == ir::AxisBit(order.back()) &&
                                                 !source.extent(order.back())->Is(1));
    if (!are_rows && (combine == Op::kAdd || combine == Op::kMultiply))
      trace::Unsupported("this reduction of float16");
    // Before NumPy 2.3, it also rounds after each bufferful.
    if (NumpyRelease() < Release{2, 3} && (combine == Op::kAdd || combine == Op::kMultiply) &&
        tracer.CallsHostForExactBits())
      ExpectFewTerms(tracer, ExtentsAlong(source, axes));
    return Reduce(combine, source.As(DType::kFloat32), axes, keeps_axes).As(dtype);
  }
  const bool is_exact_sum = combine == Op::kAdd && IsInexact(dtype) && tracer.NeedsExactBits();
  const bool keeps_order = is_exact_sum || (combine == Op::kMultiply && IsFloat(dtype));
  if (is_exact_sum && tracer.CallsHostForExactBits()) {
    ExpectOneRun(source, axes);
    ExpectNoUnitAxisInside(source, axes);
  }
  if (const std::optional<Unmasked> whole =
          axes == 1 && !keeps_axes && !keeps_order ? Unmask(source) : std::nullopt) {
    Value* identity = IsComplex(dtype)
                          ? builder.Float(dtype, 0)
                          : builder.graph().Constant(dtype, ir::IdentityBits(combine, dtype));
    const ir::Type& type = whole->values.value()->type;
    Value* chosen = SelectUnderMask(tracer, {whole->mask.value(), whole->values.value(), identity},
                                    type.shape, whole->values.order());
    return {tracer, ir::Reduce(builder, combine, chosen, ir::AllAxes(type.rank()), false,
                               tracer.FailureExit())};
  }
  Value* result =
      ir::Reduce(builder, combine, source.value(), axes, keeps_axes, tracer.FailureExit());
  if (is_exact_sum) {
    // Later releases do not cut a sum that needs no cast into bufferfuls.
    result->node->sum_order = NumpyRelease() < Release{2, 3} ? runtime::SumOrder::kBuffered
                                                             : runtime::SumOrder::kPairwise;
  }
  for (const int axis : ir::Without(ir::COrder(source.rank()), ~axes))
    RequireOrderFrom(tracer, result, source.extent(axis));
  return {tracer, result};
}

Nd ReduceAs(Op combine, const Nd& source, DType dtype, ir::AxisSet axes, bool keeps_axes) {
  if (combine == Op::kAdd && dtype != source.dtype() && IsInexact(dtype) && source.rank() > 0 &&
      source.tracer().CallsHostForExactBits()) {
    ExpectOneRun(source, axes);
    RefuseIfBroadcast({source});
  }
  const Nd result = Reduce(combine, source.As(dtype), axes, keeps_axes);
  ir::Node* node = result.value()->node;
  if (dtype != source.dtype() && source.rank() > 0 && node != nullptr &&
      node->sum_order != runtime::SumOrder::kAny)
    node->sum_order = runtime::SumOrder::kBuffered;
  return result;
}

void ExpectNoUnitAxisInside(const Nd& source, ir::AxisSet axes) {
  ir::Builder& builder = source.builder();
  const ir::Axes moving = ir::Without(source.order(), source.value()->type.UnitAxes());
  const auto is_summed = [&](int axis) { return ir::Contains(axes, axis); };
  Value* are_units = builder.Bool(true);
  for (const int axis : moving | std::views::reverse | std::views::drop_while(is_summed)) {
    if (is_summed(axis)) return ExpectUsually(source.tracer(), builder.Not(are_units));
    are_units = builder.And(are_units, builder.Equal(source.extent(axis), builder.Int(1)));
  }
}

Nd Share(const Nd& total, const Nd& count) { return Quotient(total, count).As(total.dtype()); }

Nd Mean(const Nd& source, ir::AxisSet axes, bool keeps_axes, std::optional<DType> dtype) {
  const DType result = dtype.value_or(InexactDType(source.dtype()));
  // NumPy's warning is all that the check is for.
  Value* count = source.tracer().lessons.exports.has_value()
                     ? source.builder().Product(ExtentsAlong(source, axes))
                     : CheckedCount(source, axes);
  const DType sum = !dtype.has_value() && result == DType::kFloat16 ? DType::kFloat32 : result;
  const Nd mean =
      Quotient(ReduceAs(Op::kAdd, source, sum, axes, keeps_axes), {source.tracer(), count});
  return (mean.rank() > 0 ? mean.As(sum) : mean).As(result);
}

Value* Any(const Nd& truths) {
  return Reduce(Op::kMaximum, truths, ir::AllAxes(truths.rank())).value();
}

Value* CheckedCount(const Nd& source, ir::AxisSet axes) {
  ir::Builder& builder = source.builder();
  const Values extents = ExtentsAlong(source, axes);
  for (Value* extent : extents)
    source.tracer().Check(builder.Less(builder.Int(0), extent), "a reduction has no elements");
  return builder.Product(extents);
}

ir::AxisSet ReducedAxes(const Nd& source, const Term* axis) {
  if (axis != nullptr && TypeOf(axis) == &PyList_Type) trace::Unsupported("axes in a list");
  if (source.rank() == 0 && !IsAbsent(axis) && axis->is_scalar())
    trace::Unsupported("an axis of a scalar");
  return SetOf(ParseAxes(source.tracer(), axis, source.rank()));
}

void AddReductions(FunctionTable& table) {
  table.AddNumpyAndMethod("sum", SumOrProduct(Op::kAdd));
  table.AddNumpyAndMethod("prod", SumOrProduct(Op::kMultiply));
  table.AddNumpyAndMethod("min", ExtremumFunction(Op::kMinimum, false));
  table.AddNumpyAndMethod("max", ExtremumFunction(Op::kMaximum, false));
  table.AddNumpyAndMethod("all", ExtremumFunction(Op::kMinimum, true));
  table.AddNumpyAndMethod("any", ExtremumFunction(Op::kMaximum, true));
  table.AddNumpyAndMethod("mean", MeanFunction);
  table.AddNumpy("amin", ExtremumFunction(Op::kMinimum, false));
  table.AddNumpy("amax", ExtremumFunction(Op::kMaximum, false));
  table.AddNumpy("ptp", PeakToPeak);
  table.AddNumpy("count_nonzero", CountNonzero);
}

}  // namespace stillframe::numpy
