// Captures the reductions that ignore NaNs, such as `nansum` and `nanmean`, and `nan_to_num`.
//
// The NaNs are replaced by a neutral value before an ordinary reduction. If a slice holds only NaNs
// and NumPy would warn of that, the call is left to NumPy.
#include <limits>

#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/capture/numpy/zeros.h"

namespace stillframe::capture::numpy {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Nd Replaced(const Nd& source, double filler) {
  RefuseIfBroadcast({source});
  return IsInexact(source.dtype()) ? Where(IsNan(source), source.AsOperand(filler), source)
                                   : source;
}

// Counts the elements other than NaN that go into each result, and expects more than `least`.
Nd CountOfNumbers(const Nd& source, ir::AxisSet axes, bool keeps_axes, Value* least) {
  const Nd count = Sum(Not(IsNan(source)).As(DType::kInt64), axes, keeps_axes);
  Expect(source.context(), All(count > source.builder().Maximum(least, source.builder().Int(0))));
  return count;
}

Nd MeanOfNumbers(const Nd& source, ir::AxisSet axes, bool keeps_axes) {
  if (IsComplex(source.dtype())) core::BailOut(Reason::kMeanOfComplexNumbers);
  return MeanOf(Sum(Replaced(source, 0), axes, keeps_axes),
                CountOfNumbers(source, axes, keeps_axes, source.builder().Int(0)));
}

core::Handler NanSumOrProduct(Op combine) {
  return [combine](Context& context, const Call& call) {
    const auto [a, axis, dtype, keepdims] = call.Bind(1, {"a", "axis", "dtype", "*keepdims"});
    const Nd source = Replaced(Nd::Strong(context, a), combine == Op::kAdd ? 0 : 1);
    return ReduceAs(combine, source, ParseDType(context, dtype, WideDType(source.dtype())),
                    ReducedAxes(source, axis), ParseFlag(context, keepdims))
        .abstract_value();
  };
}

core::Handler Cumulative(const char* ufunc, double identity) {
  return [ufunc, identity](Context& context, const Call& call) {
    const auto [a, axis] = call.Bind(1, {"a", "axis"});
    const auto [source, along] = AlongAxis(Replaced(Nd::Strong(context, a), identity), axis);
    return Accumulate(ufunc, source.As(WideDType(source.dtype())), along).abstract_value();
  };
}

core::Handler NanExtremum(Op combine, bool gives_index) {
  return [combine, gives_index](Context& context, const Call& call) {
    const auto [a, axis, keepdims] = call.Bind(1, {"a", "axis", "*keepdims"});
    const Nd source = Nd::Strong(context, a);
    const ir::AxisSet axes = ReducedAxes(source, axis);
    CheckedCount(source, axes);
    if (IsInexact(source.dtype())) CountOfNumbers(source, axes, false, context.builder.Int(0));
    const Nd numbers = Replaced(source, combine == Op::kMinimum ? kInfinity : -kInfinity);
    const bool keeps_axes = ParseFlag(context, keepdims);
    return (gives_index ? ArgExtremum(combine, numbers, axis, keeps_axes)
                        : Extremum(combine, numbers, axes, keeps_axes, /*skips_nan=*/true))
        .abstract_value();
  };
}

const AbstractValue* NanMean(Context& context, const Call& call) {
  const auto [a, axis, keepdims] = call.Bind(1, {"a", "axis", "*keepdims"});
  const Nd source = Nd::Strong(context, a);
  return MeanOfNumbers(source.As(InexactDType(source.dtype())), ReducedAxes(source, axis),
                       ParseFlag(context, keepdims))
      .abstract_value();
}

core::Handler NanVariance(bool takes_root) {
  return [takes_root](Context& context, const Call& call) {
    const auto [a, axis, ddof, keepdims] = call.Bind(1, {"a", "axis", "*ddof", "*keepdims"});
    const Nd given = Nd::Strong(context, a);
    const Nd source = given.As(InexactDType(given.dtype()));

    const ir::AxisSet axes = ReducedAxes(source, axis);
    const bool keeps_axes = ParseFlag(context, keepdims);
    Value* lost = ddof != nullptr ? ParseInt(context, ddof) : context.builder.Int(0);
    const Nd deviation =
        Where(IsNan(source), source.AsOperand(0), source - MeanOfNumbers(source, axes, true));
    const Nd variance = MeanOf(Sum(deviation * deviation, axes, keeps_axes),
                               CountOfNumbers(source, axes, keeps_axes, lost) - lost);
    return (takes_root ? Apply("sqrt", {variance}) : variance).abstract_value();
  };
}

const AbstractValue* NanToNum(Context& context, const Call& call) {
  const auto [x, nan, posinf, neginf] = call.Bind(1, {"x", "*nan", "*posinf", "*neginf"});
  const Nd source = Nd::Strong(context, x);
  if (source.dtype() != DType::kFloat32 && source.dtype() != DType::kFloat64) Refuse(call);
  const double largest = source.dtype() == DType::kFloat32 ? std::numeric_limits<float>::max()
                                                           : std::numeric_limits<double>::max();
  const auto filler = [&](const AbstractValue* given, double otherwise) {
    if (!IsAbsent(given) && !given->is_scalar()) Refuse(call);
    return (IsAbsent(given) ? source.AsOperand(otherwise) : Nd(context, given)).As(source.dtype());
  };
  const Nd infinite = Where(source > 0, filler(posinf, largest), filler(neginf, -largest));
  return Where(IsNan(source), filler(nan, 0), Where(Apply("isinf", {source}), infinite, source))
      .abstract_value();
}

}  // namespace

void AddNanFunctions(FunctionTable& table) {
  table.AddNumpy("nansum", NanSumOrProduct(Op::kAdd));
  table.AddNumpy("nanprod", NanSumOrProduct(Op::kMultiply));
  table.AddNumpy("nancumsum", Cumulative("add", 0));
  table.AddNumpy("nancumprod", Cumulative("multiply", 1));
  table.AddNumpy("nanmin", NanExtremum(Op::kMinimum, false));
  table.AddNumpy("nanmax", NanExtremum(Op::kMaximum, false));
  table.AddNumpy("nanargmin", NanExtremum(Op::kMinimum, true));
  table.AddNumpy("nanargmax", NanExtremum(Op::kMaximum, true));
  table.AddNumpy("nanmean", NanMean);
  table.AddNumpy("nanvar", NanVariance(false));
  table.AddNumpy("nanstd", NanVariance(true));
  table.AddNumpy("nan_to_num", NanToNum, FunctionTable::Effect::kWrites);
}

}  // namespace stillframe::capture::numpy
