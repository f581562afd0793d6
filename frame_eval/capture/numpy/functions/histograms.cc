// Captures `np.bincount` and `np.histogram` as scalar loops that add each sample to its bin.

#include "codegen/ir/element_loops.h"
#include "frame_eval/capture/numpy/elements.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::capture::numpy {
namespace {

// NumPy sums the weights in blocks of `1 << kBlockBits` samples, which affects the last bits.
constexpr int kBlockBits = 16;

void AddAt(const Nd& totals, Value* bin, Value* amount) {
  totals.Set({bin}, totals.builder().Add(totals.Get({bin}), amount));
}

const AbstractValue* BinCount(Context& context, const Call& call) {
  const auto [x, given_weights, minlength] = call.Bind(1, {"/x", "weights", "minlength"});
  ir::Builder& builder = context.builder;
  const Nd given = Nd::Strong(context, x);
  if (given.rank() != 1 || IsInexact(given.dtype()) || given.dtype() == DType::kUInt64)
    Refuse(call);
  const Nd weights = IsAbsent(given_weights)
                         ? Nd(context, builder.Int(1))
                         : Nd::Strong(context, given_weights).As(DType::kFloat64);
  if (!IsAbsent(given_weights)) {
    if (weights.rank() != 1) Refuse(call);
    RequireEqual(context, weights.extent(0), given.extent(0));
    // With no samples, NumPy's result has an integer dtype despite the weights.
    Expect(context, builder.Less(builder.Int(0), given.extent(0)));
  }
  // A negative bin is huge as an unsigned number, so one maximum checks both bounds.
  Value* highest = Reduce(Op::kMaximum, given.As(DType::kInt64).As(DType::kUInt64), 1).value();
  context.deopt.Check(builder.Less(highest, builder.Integer(DType::kUInt64, ir::kExtentRange.high)),
                      Reason::kBinNegative);
  Value* needed = builder.Select(builder.Equal(given.extent(0), builder.Int(0)), builder.Int(0),
                                 builder.Add(builder.Cast(highest, DType::kInt64), builder.Int(1)));
  Value* least = minlength != nullptr
                     ? NewShape(context, context.values.Python(ParseInt(context, minlength)))[0]
                     : builder.Int(0);
  const Nd totals = Nd::Zeros(context, weights.dtype(),
                              {builder.Assume(builder.Maximum(needed, least), ir::kExtentRange)});
  const Elements amounts(weights);
  ir::ForEachPosition(builder, given.shape(), [&](const Values& position) {
    AddAt(totals, builder.Cast(given.Get(position), DType::kInt64), amounts.Get(position));
  });
  return totals.abstract_value();
}

Nd EvenEdges(const Call& call, const Nd& samples, const AbstractValue* bins,
             const AbstractValue* range) {
  Context& context = samples.context();
  ir::Builder& builder = context.builder;
  Value* count = ParseInt(context, bins);
  Expect(context, builder.And(builder.Less(builder.Int(0), count),
                              builder.Less(count, builder.Int(INT32_MAX))));
  Nds ends;
  if (IsAbsent(range)) {
    Expect(context, builder.Less(builder.Int(0), samples.size()));
    ends = {Reduce(Op::kMinimum, samples, 1), Reduce(Op::kMaximum, samples, 1)};
  } else {
    for (const AbstractValue* end : ShortItems(context, range).value_or(AbstractValues{}))
      ends.emplace_back(context, end);
    if (ends.size() != 2 || ends[0].rank() + ends[1].rank() > 0) Refuse(call);
  }
  Expect(context,
         All(Apply("isfinite", {ends[0]}) & Apply("isfinite", {ends[1]}) & (ends[0] < ends[1])));
  // NumPy compares integer samples with the ends before it converts them to floats. Within this
  // range, that makes no difference.
  if (!IsFloat(samples.dtype()))
    Expect(context,
           All((ends[0].As(DType::kFloat64) > -0x1p52) & (ends[1].As(DType::kFloat64) < 0x1p52)));
  const Nd edges =
      Linspace(ends[0], ends[1], builder.Assume(builder.Add(count, builder.Int(1)), {2, INT32_MAX}))
          .As(InexactDType(CommonDType({ends[0], ends[1], samples})));
  Expect(context, All(edges.Trim(0, 0, 1) < edges.Trim(0, 1, 0)));
  return edges;
}

// Finds a sample's bin among evenly spaced edges. Scaling is off by at most one bin, and comparing
// with the edges corrects that.
Value* EvenBinOf(const Nd& edges, Value* sample, Value* first, Value* scale) {
  ir::Builder& builder = edges.builder();
  Value* last_bin = builder.Subtract(edges.extent(0), builder.Int(2));
  Value* bin = builder.Cast(
      builder.Multiply(builder.Subtract(builder.Cast(sample, DType::kFloat64), first), scale),
      DType::kInt64);
  bin = builder.Maximum(builder.Minimum(bin, last_bin), builder.Int(0));
  bin = builder.Subtract(bin, builder.Cast(builder.Less(sample, edges.Get({bin})), DType::kInt64));
  Value* is_above = builder.LessEqual(edges.Get({builder.Add(bin, builder.Int(1))}), sample);
  return builder.Minimum(builder.Add(bin, builder.Cast(is_above, DType::kInt64)), last_bin);
}

Nd Tally(const Nd& samples, const Nd& edges, const Nd& weights, bool are_even) {
  Context& context = samples.context();
  ir::Builder& builder = context.builder;
  const bool is_weighted = weights.rank() > 0;
  Value* bins = edges.Trim(0, 0, 1).extent(0);
  const Values ends = {edges.At(0, 0).value(), edges.At(0, -1).value()};
  Value* first = builder.Cast(ends[0], DType::kFloat64);
  Value* scale =
      builder.Apply(Op::kDivide, {builder.Cast(bins, DType::kFloat64),
                                  builder.Subtract(builder.Cast(ends[1], DType::kFloat64), first)});
  if (are_even) Expect(context, builder.Apply(Op::kIsFinite, {scale}));
  const Nd totals = Nd::Zeros(context, weights.dtype(), {bins});
  // The totals of the current block. An extra bin takes the samples that are out of range.
  const Nd block = Nd::Zeros(context, is_weighted ? DType::kFloat64 : totals.dtype(),
                             {builder.Add(bins, builder.Int(1))});
  const auto bin_of = [&](Value* sample) {
    Value* is_inside =
        builder.And(builder.LessEqual(ends[0], sample), builder.LessEqual(sample, ends[1]));
    sample = builder.Select(is_inside, sample, ends[0]);
    Value* bin = are_even ? EvenBinOf(edges, sample, first, scale)
                          : builder.Subtract(
                                builder.Minimum(Search(edges, sample, true, builder.Int(0)), bins),
                                builder.Int(1));
    return builder.Select(is_inside, bin, bins);
  };
  // The bins are found in one loop and updated in another, since the processor may stall a load
  // until the addresses of all earlier stores are known.
  const Nd found = Nd::Empty(context, DType::kInt64,
                             {builder.Minimum(samples.size(), builder.Int(1 << kBlockBits))});
  const auto take = [&](Value* begin, Value* count) {
    ir::ForEachPosition(builder, {count}, [&](const Values& at) {
      found.Set(at, bin_of(builder.Cast(samples.Get({builder.Add(begin, at[0])}), edges.dtype())));
    });
    ir::ForEachPosition(builder, {count}, [&](const Values& at) {
      AddAt(block, found.Get(at),
            builder.Cast(weights.Get({builder.Add(begin, at[0])}), block.dtype()));
    });
  };
  Value* bits = builder.Int(kBlockBits);
  builder.Append(Op::kConsumeFuel,
                 {builder.Multiply(samples.size(), builder.Int(tuning::kWorkOfHistogramSample))});
  ir::ForEachPosition(
      builder,
      {builder.Add(builder.Apply(Op::kRightShift, {samples.size(), bits}), builder.Int(1))},
      [&](const Values& number) {
        Value* begin = builder.Apply(Op::kLeftShift, {number[0], bits});
        take(begin, builder.Minimum(builder.Subtract(samples.size(), begin),
                                    builder.Int(1 << kBlockBits)));
        ir::ForEachPosition(builder, {bins}, [&](const Values& bin) {
          AddAt(totals, bin[0], builder.Cast(block.Get(bin), totals.dtype()));
          block.Set(bin, builder.Cast(builder.Int(0), block.dtype()));
        });
      });
  return totals;
}

const AbstractValue* Histogram(Context& context, const Call& call) {
  const auto [a, given_bins, range, density, given_weights] =
      call.Bind(1, {"a", "bins", "range", "density", "weights"});
  const Nd source = Nd::Strong(context, a);
  const AbstractValue* bins = given_bins != nullptr ? given_bins : context.values.Int(10);
  const Nd weights = IsAbsent(given_weights) ? Nd(context, context.builder.Int(1))
                                             : Nd::Strong(context, given_weights);
  const bool are_even = bins->is_scalar();
  if (source.dtype() == DType::kBool || IsHalfOrComplex(source.dtype()) || source.rank() == 0)
    Refuse(call);
  if (!IsAbsent(given_weights) &&
      (!are_even || weights.rank() != source.rank() || !IsFloat(weights.dtype())))
    Refuse(call);
  for (int axis = 0; axis < weights.rank(); ++axis)
    RequireEqual(context, weights.extent(axis), source.extent(axis));
  if (!are_even)
    Expect(context, context.builder.LessEqual(source.size(),
                                              context.builder.Int(tuning::kMostSamplesToSearch)));
  const Nd samples = source.Flat();
  const Nd edges = are_even ? EvenEdges(call, samples, bins, range) : Nd(context, bins);
  if (edges.rank() != 1 || IsComplex(edges.dtype())) Refuse(call);
  if (!are_even)
    Expect(context,
           context.builder.And(context.builder.Less(context.builder.Int(1), edges.extent(0)),
                               All(edges.Trim(0, 0, 1) <= edges.Trim(0, 1, 0))));
  const Nd totals = Tally(samples, are_even ? edges : edges.As(CommonDType({samples, edges})),
                          weights.rank() > 0 ? weights.Flat() : weights, are_even);
  if (IsAbsent(density) || !ParseFlag(context, density)) return TupleOf(context, {totals, edges});
  const Nd total = Sum(totals, 1);
  // If the histogram is empty, the warning must come from NumPy's own source.
  if (context.policy.reports_arithmetic_errors) Expect(context, total.As(DType::kBool).value());
  return TupleOf(
      context,
      {totals / (edges.Trim(0, 1, 0) - edges.Trim(0, 0, 1)).As(DType::kFloat64) / total, edges});
}

}  // namespace

void AddHistograms(FunctionTable& table) {
  table.AddNumpy("bincount", BinCount);
  table.AddNumpy("histogram", Histogram);
}

}  // namespace stillframe::capture::numpy
