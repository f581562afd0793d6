// Captures `var`, `std`, `average` and `cov`, and the comparisons `isclose`, `allclose` and
// `array_equal`. They follow the steps of NumPy's Python source, so that they round the same way.

#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture::numpy {
namespace {

core::Handler Variance(bool takes_root) {
  return [takes_root](Context& context, const Call& call) {
    const auto [a, axis, dtype, out, ddof, keepdims] =
        call.Bind(1, {"a", "axis", "dtype", "out", "ddof", "keepdims"});
    ir::Builder& builder = context.builder;
    const Nd source = Nd::Strong(context, a);
    RefuseIfGiven(call, {dtype});
    if (source.dtype() == DType::kFloat16) Refuse(call);
    const ir::AxisSet axes = ReducedAxes(source, axis);
    Value* freedom = builder.Subtract(CheckedCount(source, axes),
                                      ddof != nullptr ? ParseInt(context, ddof) : builder.Int(0));
    Expect(context, builder.Less(builder.Int(0), freedom));
    const Nd variance = MeanOf(
        Sum((source - Mean(source, axes, true)).SquaredModulus(NumpyRelease() >= Release{2, 4}),
            axes, ParseFlag(context, keepdims)),
        Nd(context, freedom));
    return WriteToOut(context, (takes_root ? Apply("sqrt", {variance}) : variance).abstract_value(),
                      out);
  };
}

const AbstractValue* Average(Context& context, const Call& call) {
  const auto [a, axis, given_weights, keepdims] =
      call.Bind(1, {"a", "axis", "weights", "*keepdims"});
  const Nd source = Nd::Strong(context, a);
  const ir::AxisSet axes = ReducedAxes(source, axis);
  const bool keeps_axes = ParseFlag(context, keepdims);
  if (IsAbsent(given_weights)) {
    Expect(context, context.builder.Less(context.builder.Int(0), source.size()));
    return Mean(source, axes, keeps_axes).abstract_value();
  }
  Nd weights = Nd::Strong(context, given_weights);
  RefuseIfBroadcast({source, weights});
  if (weights.rank() == source.rank()) {
    for (int each = 0; each < source.rank(); ++each)
      RequireEqual(context, weights.extent(each), source.extent(each));
  } else {
    if (weights.rank() != 1 || std::popcount(axes) != 1) Refuse(call);
    const int along = std::countr_zero(axes);
    RequireEqual(context, weights.extent(0), source.extent(along));
    weights = weights.Expand(1, source.rank() - 1 - along).AtLeast(source.rank());
  }
  const DType dtype = CommonDType(
      {source, weights, Nd(context, context.builder.Float(InexactDType(source.dtype()), 0))});
  const Nd total = ReduceAs(Op::kAdd, weights, dtype, axes, keeps_axes);
  context.deopt.Check(All(total.As(DType::kBool)), Reason::kWeightsSumToZero);
  return (Sum(source.As(dtype) * weights.As(dtype), axes, keeps_axes) / total).abstract_value();
}

const AbstractValue* Covariance(Context& context, const Call& call) {
  const auto [m, y, rowvar, bias, ddof] = call.Bind(1, {"m", "y", "rowvar", "bias", "ddof"});
  ir::Builder& builder = context.builder;
  Nds parts = {Nd::Strong(context, m)};
  if (!IsAbsent(y)) parts.push_back(Nd::Strong(context, y));
  RefuseIfBroadcast(parts);
  const DType dtype = IsComplex(CommonDType(parts)) ? DType::kComplex128 : DType::kFloat64;
  const bool has_rows = ParseFlag(context, rowvar, true);
  for (Nd& part : parts) {
    if (part.rank() == 0 || part.rank() > 2 || (!has_rows && parts.size() == 2 && part.rank() == 2))
      Refuse(call);
    // Before NumPy 2.2, a single row is not transposed.
    if (!has_rows && part.rank() == 2 && NumpyRelease() < Release{2, 2})
      Expect(context, builder.Not(builder.Equal(part.extent(0), builder.Int(1))));
    part = (has_rows || part.rank() == 1 ? part.AtLeast(2) : part.Transpose({1, 0})).As(dtype);
  }
  const Nd data = parts.size() == 1 ? parts[0] : Concatenate(parts, 0);
  Value* freedom = builder.Subtract(
      data.extent(1),
      !IsAbsent(ddof) ? ParseInt(context, ddof) : builder.Int(ParseFlag(context, bias) ? 0 : 1));
  // NumPy squeezes the result, so its rank depends on whether there is a single variable.
  const bool is_single = data.extent(0)->Is(1);
  Expect(context, builder.And(builder.Less(builder.Int(0), freedom),
                              builder.Less(builder.Int(is_single ? 0 : 1), data.extent(0))));
  const Nd centred = data - Mean(data, ir::AxisBit(1), true);
  const Nd transposed =
      (IsComplex(dtype) ? Apply("conjugate", {centred}) : centred).Transpose({1, 0});
  const Nd result =
      Nd(context, Matmul(context, centred.abstract_value(), transposed.abstract_value(), "dot")) *
      (data.AsOperand(1) / Nd(context, freedom));
  return (is_single ? result.Reshape({}) : result).abstract_value();
}

Nd AreClose(Context& context, const Call& call) {
  const auto [a, b, given_rtol, given_atol, equal_nan] =
      call.Bind(2, {"a", "b", "rtol", "atol", "equal_nan"});
  const Nd x(context, a);
  Nd y(context, b);
  if (!IsInexact(y.dtype()))
    y = y.abstract_value()->is_python_scalar() ? y.AsOperand(y.As(DType::kFloat64).value())
                                               : y.As(DType::kFloat64);
  const Nd rtol = given_rtol != nullptr ? Nd(context, given_rtol) : x.AsOperand(1e-5);
  const Nd atol = given_atol != nullptr ? Nd(context, given_atol) : x.AsOperand(1e-8);
  Expect(context, All(Apply("isfinite", {rtol}) & Apply("isfinite", {atol})));
  // NumPy suppresses invalid-value warnings here. Replacing a `y` that is not finite avoids them.
  const Nd is_finite = Apply("isfinite", {y});
  const auto like_y = [&](const Nd& result) {
    return y.abstract_value()->is_python_scalar() && result.rank() == 0
               ? y.AsOperand(result.value())
               : result;
  };
  const Nd finite = like_y(Where(is_finite, y, y.AsOperand(0)));
  const bool is_weak = y.abstract_value()->is_python_scalar() &&
                       rtol.abstract_value()->is_python_scalar() &&
                       atol.abstract_value()->is_python_scalar();
  const Nd tolerance = atol + rtol * like_y(Abs(finite));
  const Nd close =
      ((Abs(x - finite) <= (is_weak ? like_y(tolerance) : tolerance)) & is_finite) | Equal(x, y);
  return ParseFlag(context, equal_nan) ? close | (IsNan(x) & IsNan(y)) : close;
}

const AbstractValue* ArrayEqual(Context& context, const Call& call) {
  const auto [a1, a2] = call.Bind(2, {"a1", "a2"});
  const Nd first = Nd::Strong(context, a1);
  const Nd second = Nd::Strong(context, a2);
  if (first.rank() != second.rank()) return context.values.Bool(false);
  for (int axis = 0; axis < first.rank(); ++axis)
    Expect(context, context.builder.Equal(first.extent(axis), second.extent(axis)));
  return context.values.Python(All(Equal(first, second)));
}

}  // namespace

void AddStatistics(FunctionTable& table) {
  table.AddNumpyAndMethod("var", Variance(false));
  table.AddNumpyAndMethod("std", Variance(true));
  table.AddNumpy("average", Average);
  table.AddNumpy("cov", Covariance);
  table.AddNumpy("isclose", [](Context& context, const Call& call) {
    return AreClose(context, call).MarkedAsView().abstract_value();
  });
  table.AddNumpy("allclose", [](Context& context, const Call& call) {
    return context.values.Python(All(AreClose(context, call)));
  });
  table.AddNumpy("array_equal", ArrayEqual);
}

}  // namespace stillframe::capture::numpy
