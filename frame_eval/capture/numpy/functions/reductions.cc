// Captures `sum`, `prod`, `min`, `max`, `mean` and similar reductions, over any set of axes.
//
// The last bits of a sum depend on how its terms are grouped. Where exact bits are needed, a sum
// records NumPy's grouping, and is left to NumPy if that depends on the details of its iterator.

#include <ranges>

#include "codegen/ir/kernel.h"
#include "frame_eval/capture/numpy/arguments.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/masks.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/capture/numpy/zeros.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture::numpy {
namespace {

Values ExtentsAlong(const Nd& source, ir::AxisSet axes) {
  Values extents;
  for (const int axis : ir::Without(ir::COrder(source.rank()), ~axes))
    extents.push_back(source.extent(axis));
  return extents;
}

// If the innermost summed axes of a view cannot be merged into one, NumPy copies the terms into its
// buffer. This expects that they all fit, since the grouping is then unchanged.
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
  if (extents.size() > 1) ExpectFewTerms(source.context(), extents);
}

// This uses the operator rather than the ufunc, so that a warning on scalars names "scalar divide".
Nd Quotient(const Nd& total, const Nd& count) {
  return {total.context(),
          ApplyOperator(total.context(), cpython::Operator::kDivide,
                        {total.abstract_value(), count.abstract_value()}, /*in_place=*/false)};
}

core::Handler SumOrProduct(Op combine) {
  return [combine](Context& context, const Call& call) {
    const auto [a, axis, dtype, out, keepdims] =
        call.Bind(1, {"a", "axis", "dtype", "out", "keepdims"});
    const Nd source = Nd::Strong(context, a);
    const ir::AxisSet axes = ReducedAxes(source, axis);
    return WriteToOut(
        context,
        ReduceAs(combine, source, ParseDType(context, dtype, WideDType(source.dtype())), axes,
                 ParseFlag(context, keepdims))
            .abstract_value(),
        out);
  };
}

// With `of_truth`, this is `any` or `all`.
core::Handler ExtremumFunction(Op combine, bool of_truth) {
  return [combine, of_truth](Context& context, const Call& call) {
    const auto [a, axis, out, keepdims] = call.Bind(1, {"a", "axis", "out", "keepdims"});
    const Nd source = Nd::Strong(context, a);
    const ir::AxisSet axes = ReducedAxes(source, axis);
    if (!of_truth) CheckedCount(source, axes);
    return WriteToOut(context,
                      Extremum(combine, of_truth ? source.As(DType::kBool) : source, axes,
                               ParseFlag(context, keepdims))
                          .abstract_value(),
                      out);
  };
}

const AbstractValue* MeanFunction(Context& context, const Call& call) {
  const auto [a, axis, dtype, out, keepdims] =
      call.Bind(1, {"a", "axis", "dtype", "out", "keepdims"});
  const Nd source = Nd::Strong(context, a);
  const std::optional<DType> wanted =
      IsAbsent(dtype) ? std::nullopt : std::optional(ParseDType(context, dtype, DType::kFloat64));
  return WriteToOut(context,
                    Mean(source, ReducedAxes(source, axis), ParseFlag(context, keepdims), wanted)
                        .abstract_value(),
                    out);
}

const AbstractValue* PeakToPeak(Context& context, const Call& call) {
  const auto [a, axis, out, keepdims] = call.Bind(1, {"a", "axis", "out", "keepdims"});
  const Nd source = Nd::Strong(context, a);
  const ir::AxisSet axes = ReducedAxes(source, axis);
  CheckedCount(source, axes);
  const bool keeps_axes = ParseFlag(context, keepdims);
  return WriteToOut(context,
                    (Extremum(Op::kMaximum, source, axes, keeps_axes) -
                     Extremum(Op::kMinimum, source, axes, keeps_axes))
                        .abstract_value(),
                    out);
}

const AbstractValue* CountNonzero(Context& context, const Call& call) {
  const auto [a, axis, keepdims] = call.Bind(1, {"a", "axis", "*keepdims"});
  const Nd source = Nd::Strong(context, a);
  const bool keeps_axes = ParseFlag(context, keepdims);
  const Nd count =
      Sum(source.As(DType::kBool).As(DType::kInt64), ReducedAxes(source, axis), keeps_axes);
  if (!IsAbsent(axis) || keeps_axes) return count.abstract_value();
  // Whether the result is a Python int or a NumPy scalar depends on the release, so ask NumPy.
  const PyRef sample =
      PyRef::Steal(PyObject_CallOneArg(FindInModule("numpy", "count_nonzero").get(), Py_True));
  if (!sample) core::BailOut({Reason::kPythonError, TakeErrorText()});
  return PyLong_CheckExact(sample.get()) ? context.values.Python(count.value())
                                         : count.abstract_value();
}

}  // namespace

Nd Reduce(Op combine, const Nd& source, ir::AxisSet axes, bool keeps_axes) {
  Context& context = source.context();
  ir::Builder& builder = context.builder;
  const DType dtype = source.dtype();
  if (source.rank() == 0) {
    Value* scalar = source.Get({});
    // A sum starts from +0.0, which turns a -0.0 into +0.0.
    return combine == Op::kAdd && IsInexact(dtype)
               ? Nd(context, builder.Float(dtype, 0)) + Nd(context, scalar)
               : Nd(context, scalar);
  }
  if (IsComplex(dtype) && combine != Op::kAdd) core::BailOut(Reason::kReductionOfComplexNumbers);
  if (dtype == DType::kFloat16) {
    // NumPy rounds to float16 after each row, so float32 matches it only for a result per row.
    const ir::Axes order = ir::ResultOrder(source.rank(), Values{source.value()});
    const bool are_rows = source.rank() == 1 || (axes == ir::AxisBit(order.back()) &&
                                                 !source.extent(order.back())->Is(1));
    if (!are_rows && (combine == Op::kAdd || combine == Op::kMultiply))
      core::BailOut(Reason::kReductionOfFloat16);
    // Before NumPy 2.3, it also rounds each time that its buffer is full.
    if (NumpyRelease() < Release{2, 3} && (combine == Op::kAdd || combine == Op::kMultiply) &&
        context.policy.calls_host_for_exact_bits)
      ExpectFewTerms(context, ExtentsAlong(source, axes));
    return Reduce(combine, source.As(DType::kFloat32), axes, keeps_axes).As(dtype);
  }
  const bool is_exact_sum =
      combine == Op::kAdd && IsInexact(dtype) && context.policy.needs_exact_bits;
  const bool keeps_order = is_exact_sum || (combine == Op::kMultiply && IsFloat(dtype));
  if (is_exact_sum && context.policy.calls_host_for_exact_bits) {
    ExpectOneRun(source, axes);
    ExpectNoUnitAxisInside(source, axes);
  }
  if (const std::optional<Unmasked> whole =
          axes == 1 && !keeps_axes && !keeps_order ? Unmask(source) : std::nullopt) {
    Value* identity = IsComplex(dtype)
                          ? builder.Float(dtype, 0)
                          : builder.graph().Constant(dtype, ir::IdentityBits(combine, dtype));
    const ir::Type& type = whole->values.value()->type;
    Value* chosen = SelectUnderMask(context, {whole->mask.value(), whole->values.value(), identity},
                                    type.shape, whole->values.order());
    return {context, ir::Reduce(builder, combine, chosen, ir::AllAxes(type.rank()), false,
                                context.deopt.FailureExit())};
  }
  Value* result =
      ir::Reduce(builder, combine, source.value(), axes, keeps_axes, context.deopt.FailureExit());
  if (is_exact_sum) {
    // From NumPy 2.3, a sum that needs no cast is not split into pieces of the buffer's size.
    result->node->Get<ir::ReduceAttributes>().sum_order = NumpyRelease() < Release{2, 3}
                                                              ? runtime::SumOrder::kBuffered
                                                              : runtime::SumOrder::kPairwise;
  }
  for (const int axis : ir::Without(ir::COrder(source.rank()), ~axes))
    RequireOrderFrom(context, result, source.extent(axis));
  return {context, result};
}

Nd ReduceAs(Op combine, const Nd& source, DType dtype, ir::AxisSet axes, bool keeps_axes) {
  if (combine == Op::kAdd && dtype != source.dtype() && IsInexact(dtype) && source.rank() > 0 &&
      source.context().policy.calls_host_for_exact_bits) {
    ExpectOneRun(source, axes);
    RefuseIfBroadcast({source});
  }
  const Nd result = Reduce(combine, source.As(dtype), axes, keeps_axes);
  ir::Node* node = result.value()->node;
  auto* sum = node != nullptr ? node->Find<ir::ReduceAttributes>() : nullptr;
  if (dtype != source.dtype() && source.rank() > 0 && sum != nullptr &&
      sum->sum_order != runtime::SumOrder::kAny)
    sum->sum_order = runtime::SumOrder::kBuffered;
  return result;
}

void ExpectNoUnitAxisInside(const Nd& source, ir::AxisSet axes) {
  ir::Builder& builder = source.builder();
  const ir::Axes moving = ir::Without(source.order(), source.value()->type.UnitAxes());
  const auto is_summed = [&](int axis) { return ir::Contains(axes, axis); };
  Value* are_units = builder.Bool(true);
  for (const int axis : moving | std::views::reverse | std::views::drop_while(is_summed)) {
    if (is_summed(axis)) return ExpectUsually(source.context(), builder.Not(are_units));
    are_units = builder.And(are_units, builder.Equal(source.extent(axis), builder.Int(1)));
  }
}

Nd MeanOf(const Nd& total, const Nd& count) { return Quotient(total, count).As(total.dtype()); }

Nd Mean(const Nd& source, ir::AxisSet axes, bool keeps_axes, std::optional<DType> dtype) {
  const DType result = dtype.value_or(InexactDType(source.dtype()));
  // The check for an empty mean is needed only so that NumPy can give its warning.
  Value* count = !source.context().policy.reports_arithmetic_errors
                     ? source.builder().Product(ExtentsAlong(source, axes))
                     : CheckedCount(source, axes);
  const DType sum = !dtype.has_value() && result == DType::kFloat16 ? DType::kFloat32 : result;
  const Nd mean =
      Quotient(ReduceAs(Op::kAdd, source, sum, axes, keeps_axes), {source.context(), count});
  return (mean.rank() > 0 ? mean.As(sum) : mean).As(result);
}

Value* Any(const Nd& truths) {
  return Reduce(Op::kMaximum, truths, ir::AllAxes(truths.rank())).value();
}

Value* CheckedCount(const Nd& source, ir::AxisSet axes) {
  ir::Builder& builder = source.builder();
  const Values extents = ExtentsAlong(source, axes);
  for (Value* extent : extents)
    source.context().deopt.Check(builder.Less(builder.Int(0), extent),
                                 Reason::kReductionHasNoElements);
  return builder.Product(extents);
}

ir::AxisSet ReducedAxes(const Nd& source, const AbstractValue* axis) {
  if (axis != nullptr && TypeOf(axis) == &PyList_Type) core::BailOut(Reason::kAxesInList);
  if (source.rank() == 0 && !IsAbsent(axis) && axis->is_scalar())
    core::BailOut(Reason::kAxisOfScalar);
  return SetOf(ParseAxes(source.context(), axis, source.rank()));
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

}  // namespace stillframe::capture::numpy
