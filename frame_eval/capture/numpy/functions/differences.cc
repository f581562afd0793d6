// Captures the functions that combine neighbouring elements: `diff`, `gradient`, `cross`,
// `convolve` and `correlate`. They become arithmetic on shifted views.

#include "frame_eval/capture/numpy/broadcast.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::capture::numpy {
namespace {

const AbstractValue* Diff(Context& context, const Call& call) {
  const auto [a, n, given_axis] = call.Bind(1, {"a", "n", "axis"});
  Nd array = Nd::Strong(context, a);
  const int count = ParseSmallInt(context, n, 1);
  if (count <= 0 || array.rank() == 0) Refuse(call);
  const int axis = ParseAxis(context, given_axis, array.rank(), -1);
  for (int i = 0; i < count; ++i)
    array = Apply(array.dtype() == DType::kBool ? "not_equal" : "subtract",
                  {array.Trim(axis, 1, 0), array.Trim(axis, 0, 1)});
  return array.abstract_value();
}

Nd GradientAlong(const Nd& f, int axis, const Nd& spacing, int edge_order) {
  Context& context = f.context();
  ir::Builder& builder = context.builder;
  context.deopt.Check(builder.Less(builder.Int(edge_order), f.extent(axis)),
                      Reason::kArrayTooSmallForGradient);
  // What is computed from a Python number must stay weak, so that it does not change the dtype.
  const auto like_spacing = [&](const Nd& number) {
    return spacing.abstract_value()->is_python_scalar() ? f.AsOperand(number.value()) : number;
  };
  const auto weight = [&](double numerator) {
    return like_spacing(f.AsOperand(numerator) / spacing);
  };
  const Nd result = Nd::Empty(context, f.dtype(), f.shape(), f.order());
  result.Trim(axis, 1, 1)
      .Fill((f.Trim(axis, 2, 0) - f.Trim(axis, 0, 2)) / like_spacing(spacing * 2.0));
  const auto at = [&](int index) { return f.At(axis, index); };
  Value* last = builder.Subtract(f.extent(axis), builder.Int(1));
  if (edge_order == 1) {
    result.Put(axis, builder.Int(0), (at(1) - at(0)) / spacing);
    result.Put(axis, last, (at(-1) - at(-2)) / spacing);
  } else {
    Expect(context, spacing.As(DType::kBool).value());
    result.Put(axis, builder.Int(0),
               weight(-1.5) * at(0) + weight(2) * at(1) + weight(-0.5) * at(2));
    result.Put(axis, last, weight(0.5) * at(-3) + weight(-2) * at(-2) + weight(1.5) * at(-1));
  }
  return result;
}

const AbstractValue* Gradient(Context& context, const Call& call) {
  const auto [axis, given_order] =
      Call{call.name, {}, call.keywords}.Bind(0, {"axis", "edge_order"});
  if (call.positional.empty()) Refuse(call);
  const Nd given = Nd::Strong(context, call.positional[0]);
  const ir::Axes axes = ParseAxes(context, axis, given.rank());
  const int edge_order = ParseSmallInt(context, given_order, 1);
  AbstractValues spacings(call.positional.begin() + 1, call.positional.end());
  if (spacings.size() <= 1)
    spacings.assign(axes.size(), spacings.empty() ? context.values.Float(1) : call.positional[1]);
  if (given.dtype() == DType::kBool || spacings.size() != axes.size() || edge_order < 1 ||
      edge_order > 2 || !std::ranges::all_of(spacings, &AbstractValue::is_scalar))
    Refuse(call);
  const Nd f = given.As(InexactDType(given.dtype()));
  Nds results;
  for (size_t i = 0; i < axes.size(); ++i)
    results.push_back(GradientAlong(f, axes[i], Nd(context, spacings[i]), edge_order));
  return results.size() == 1 ? results[0].abstract_value() : TupleOf(context, results);
}

const AbstractValue* Cross(Context& context, const Call& call) {
  const auto [first, second] = call.Bind(2, {"a", "b"});
  ir::Builder& builder = context.builder;
  Nds sides = {Nd::Strong(context, first), Nd::Strong(context, second)};
  const DType dtype = CommonDType(sides);
  if (IsComplex(dtype)) RefuseIfExact(context);
  for (Nd& side : sides) {
    if (side.rank() == 0 || dtype == DType::kBool) Refuse(call);
    Expect(context, builder.Equal(side.extent(-1), builder.Int(3)));
    side = side.As(dtype);
  }
  const auto value = [&](int i, int j) {
    return sides[0].At(sides[0].rank() - 1, i % 3) * sides[1].At(sides[1].rank() - 1, j % 3);
  };
  Nds components;
  for (int i = 0; i < 3; ++i) components.push_back(value(i + 1, i + 2) - value(i + 2, i + 1));
  Values shape = components[0].shape();
  shape.push_back(builder.Int(3));
  const Nd result = Nd::Empty(context, dtype, shape);
  for (int i = 0; i < 3; ++i) result.Put(result.rank() - 1, builder.Int(i), components[i]);
  return result.MarkedAsView().abstract_value();
}

// Each tap of the filter is one vectorised pass over the signal. If there are more taps than
// results, each result is one pass over the taps instead.
core::Handler Correlation(bool flips) {
  return [flips](Context& context, const Call& call) {
    const auto [a, v, given_mode] = call.Bind(2, {"a", "v", "mode"});
    ir::Builder& builder = context.builder;
    const Nds given = {Nd::Strong(context, a), Nd::Strong(context, v)};
    const DType dtype = CommonDType(given);
    const std::string mode = ParseText(context, given_mode, flips ? "full" : "valid");
    if (given[0].rank() != 1 || given[1].rank() != 1 || IsHalfOrComplex(dtype) ||
        (mode != "full" && mode != "same" && mode != "valid"))
      Refuse(call);
    // NumPy calls BLAS for each result, which adds the terms in another order.
    if (IsFloat(dtype)) RefuseIfExact(context);
    Value* length = given[0].extent(0);
    Value* width = given[1].extent(0);
    Expect(context,
           builder.And(builder.Less(builder.Int(0), width), builder.LessEqual(width, length)));

    // NumPy unrolls short filters into a single pass, which is faster if the signal does not fit in
    // the cache.
    Expect(context, builder.Or(builder.Less(length, builder.Int(tuning::kLongSignal)),
                               builder.Less(builder.Int(tuning::kShortFilter), width)));
    const Nd taps = flips ? given[1].As(dtype).Flip(0) : given[1].As(dtype);
    Nd signal = given[0].As(dtype);
    if (mode != "valid") {
      // An infinite or NaN tap would give a NaN when multiplied by the padding.
      if (IsFloat(dtype)) Expect(context, All(Apply("isfinite", {taps})));
      Value* extra = builder.Subtract(width, builder.Int(1));
      Value* before =
          mode == "full" ? extra : builder.Apply(Op::kRightShift, {width, builder.Int(1)});
      const Nd padded = Nd::Zeros(
          context, dtype,
          {builder.Assume(builder.Add(length, mode == "full" ? builder.Add(extra, extra) : extra),
                          ir::kExtentRange)});
      padded.Slice(0, before, length).Fill(signal);
      signal = padded;
    }
    const Nd packed = signal.InCOrder();
    Value* count = builder.Assume(
        builder.Add(builder.Subtract(packed.extent(0), width), builder.Int(1)), ir::kExtentRange);
    const Values strides(2, builder.Int(SizeOf(dtype)));
    const bool has_few_taps =
        context.deopt.Speculate(builder.LessEqual(width, count), Reason::kFilterLongerThanResult);
    const Nd shifted = packed.Restride(dtype, builder.Int(0),
                                       has_few_taps ? Values{width, count} : Values{count, width},
                                       strides, {{0, 1}, ir::Packing::kUnitInner});
    return SumOfProducts({shifted, has_few_taps ? taps.Expand(1) : taps.InCOrder()},
                         has_few_taps ? 1 : 2, call.name, /*is_quiet=*/true)
        .abstract_value();
  };
}

}  // namespace

void AddDifferences(FunctionTable& table) {
  table.AddNumpy("diff", Diff);
  table.AddNumpy("gradient", Gradient);
  table.AddNumpy("cross", Cross);
  table.AddNumpy("convolve", Correlation(true));
  table.AddNumpy("correlate", Correlation(false));
}

}  // namespace stillframe::capture::numpy
