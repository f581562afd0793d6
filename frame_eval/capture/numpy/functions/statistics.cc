// Variances, averages, covariances and tests of closeness.

#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::numpy {
namespace {

trace::Handler Variance(bool takes_root) {
  return [takes_root](Tracer& tracer, const Call& call) {
    const auto [a, axis, dtype, out, ddof, keepdims] =
        call.Bind(1, {"a", "axis", "dtype", "out", "ddof", "keepdims"});
    ir::Builder& builder = tracer.builder;
    const Nd source = Nd::Strong(tracer, a);
    RefuseIfGiven(call, {dtype});
    if (source.dtype() == DType::kFloat16) Refuse(call);
    const ir::AxisSet axes = ReducedAxes(source, axis);
    Value* freedom = builder.Subtract(CheckedCount(source, axes),
                                      ddof != nullptr ? ParseInt(tracer, ddof) : builder.Int(0));
    Expect(tracer, builder.Less(builder.Int(0), freedom));
    const Nd variance = Share(
        Sum((source - Mean(source, axes, true)).SquaredModulus(NumpyRelease() >= Release{2, 4}),
            axes, ParseFlag(tracer, keepdims)),
        Nd(tracer, freedom));
    return Deliver(tracer, (takes_root ? Apply("sqrt", {variance}) : variance).term(), out);
  };
}

const Term* Average(Tracer& tracer, const Call& call) {
  const auto [a, axis, given_weights, keepdims] =
      call.Bind(1, {"a", "axis", "weights", "*keepdims"});
  const Nd source = Nd::Strong(tracer, a);
  const ir::AxisSet axes = ReducedAxes(source, axis);
  const bool keeps_axes = ParseFlag(tracer, keepdims);
  if (IsAbsent(given_weights)) {
    Expect(tracer, tracer.builder.Less(tracer.builder.Int(0), source.size()));
    return Mean(source, axes, keeps_axes).term();
  }
  Nd weights = Nd::Strong(tracer, given_weights);
  RefuseIfBroadcast({source, weights});
  if (weights.rank() == source.rank()) {
    for (int each = 0; each < source.rank(); ++each)
      RequireEqual(tracer, weights.extent(each), source.extent(each));
  } else {
    if (weights.rank() != 1 || std::popcount(axes) != 1) Refuse(call);
    const int along = std::countr_zero(axes);
    RequireEqual(tracer, weights.extent(0), source.extent(along));
    weights = weights.Expand(1, source.rank() - 1 - along).AtLeast(source.rank());
  }
  const DType dtype = CommonDType(
      {source, weights, Nd(tracer, tracer.builder.Float(InexactDType(source.dtype()), 0))});
  const Nd total = ReduceAs(Op::kAdd, weights, dtype, axes, keeps_axes);
  tracer.Check(All(total.As(DType::kBool)), "weights sum to zero");
  return (Sum(source.As(dtype) * weights.As(dtype), axes, keeps_axes) / total).term();
}

const Term* Covariance(Tracer& tracer, const Call& call) {
  const auto [m, y, rowvar, bias, ddof] = call.Bind(1, {"m", "y", "rowvar", "bias", "ddof"});
  ir::Builder& builder = tracer.builder;
  Nds parts = {Nd::Strong(tracer, m)};
  if (!IsAbsent(y)) parts.push_back(Nd::Strong(tracer, y));
  RefuseIfBroadcast(parts);
  const DType dtype = IsComplex(CommonDType(parts)) ? DType::kComplex128 : DType::kFloat64;
  const bool has_rows = ParseFlag(tracer, rowvar, true);
  for (Nd& part : parts) {
    if (part.rank() == 0 || part.rank() > 2 || (!has_rows && parts.size() == 2 && part.rank() == 2))
      Refuse(call);
    // Before NumPy 2.2, a single row is not transposed.
    if (!has_rows && part.rank() == 2 && NumpyRelease() < Release{2, 2})
      Expect(tracer, builder.Not(builder.Equal(part.extent(0), builder.Int(1))));
    part = (has_rows || part.rank() == 1 ? part.AtLeast(2) : part.Transpose({1, 0})).As(dtype);
  }
  const Nd data = parts.size() == 1 ? parts[0] : Concatenate(parts, 0);
  Value* freedom = builder.Subtract(
      data.extent(1),
      !IsAbsent(ddof) ? ParseInt(tracer, ddof) : builder.Int(ParseFlag(tracer, bias) ? 0 : 1));
  // NumPy squeezes the result.
  const bool is_single = data.extent(0)->Is(1);
  Expect(tracer, builder.And(builder.Less(builder.Int(0), freedom),
                             builder.Less(builder.Int(is_single ? 0 : 1), data.extent(0))));
  const Nd centred = data - Mean(data, ir::AxisBit(1), true);
  const Nd transposed =
      (IsComplex(dtype) ? Apply("conjugate", {centred}) : centred).Transpose({1, 0});
  const Nd result = Nd(tracer, Matmul(tracer, centred.term(), transposed.term(), "dot")) *
                    (data.Beside(1) / Nd(tracer, freedom));
  return (is_single ? result.Reshape({}) : result).term();
}

Nd AreClose(Tracer& tracer, const Call& call) {
  const auto [a, b, given_rtol, given_atol, equal_nan] =
      call.Bind(2, {"a", "b", "rtol", "atol", "equal_nan"});
  const Nd x(tracer, a);
  Nd y(tracer, b);
  if (!IsInexact(y.dtype()))
    y = y.term()->is_python_scalar() ? y.Beside(y.As(DType::kFloat64).value())
                                     : y.As(DType::kFloat64);
  const Nd rtol = given_rtol != nullptr ? Nd(tracer, given_rtol) : x.Beside(1e-5);
  const Nd atol = given_atol != nullptr ? Nd(tracer, given_atol) : x.Beside(1e-8);
  Expect(tracer, All(Apply("isfinite", {rtol}) & Apply("isfinite", {atol})));
  // NumPy ignores what is invalid here, and this keeps it from arising.
  const Nd is_finite = Apply("isfinite", {y});
  const auto like_y = [&](const Nd& result) {
    return y.term()->is_python_scalar() && result.rank() == 0 ? y.Beside(result.value()) : result;
  };
  const Nd finite = like_y(Where(is_finite, y, y.Beside(0)));
  const bool is_weak = y.term()->is_python_scalar() && rtol.term()->is_python_scalar() &&
                       atol.term()->is_python_scalar();
  const Nd tolerance = atol + rtol * like_y(Abs(finite));
  const Nd close =
      ((Abs(x - finite) <= (is_weak ? like_y(tolerance) : tolerance)) & is_finite) | Equal(x, y);
  return ParseFlag(tracer, equal_nan) ? close | (IsNan(x) & IsNan(y)) : close;
}

const Term* ArrayEqual(Tracer& tracer, const Call& call) {
  const auto [a1, a2] = call.Bind(2, {"a1", "a2"});
  const Nd first = Nd::Strong(tracer, a1);
  const Nd second = Nd::Strong(tracer, a2);
  if (first.rank() != second.rank()) return tracer.terms.Bool(false);
  for (int axis = 0; axis < first.rank(); ++axis)
    Expect(tracer, tracer.builder.Equal(first.extent(axis), second.extent(axis)));
  return tracer.terms.Python(All(Equal(first, second)));
}

}  // namespace

void AddStatistics(FunctionTable& table) {
  table.AddNumpyAndMethod("var", Variance(false));
  table.AddNumpyAndMethod("std", Variance(true));
  table.AddNumpy("average", Average);
  table.AddNumpy("cov", Covariance);
  table.AddNumpy("isclose", [](Tracer& tracer, const Call& call) {
    return AreClose(tracer, call).MarkedAsView().term();
  });
  table.AddNumpy("allclose", [](Tracer& tracer, const Call& call) {
    return tracer.terms.Python(All(AreClose(tracer, call)));
  });
  table.AddNumpy("array_equal", ArrayEqual);
}

}  // namespace stillframe::numpy
