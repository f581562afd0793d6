// Captures the transforms of `np.fft`, in double precision only. They call the inner loops of
// NumPy's own gufuncs, so the results have the same bits.
#include <bit>

#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "runtime/kernels/inner_loops.h"
#include "runtime/tuning.h"

namespace stillframe::capture::numpy {
namespace {

struct Transform {
  bool is_real;
  bool is_forward;
};

Nd SignalOf(Context& context, const Call& call, const AbstractValue* a, Transform transform) {
  const Nd signal = Nd::Strong(context, a);
  const DType dtype = signal.dtype();
  const bool suits = dtype == DType::kFloat64 || dtype == DType::kInt64 ||
                     (dtype == DType::kComplex128 && !(transform.is_real && transform.is_forward));
  if (!suits || signal.rank() == 0 || context.policy.needs_virtual_objects ||
      context.policy.runs_on_device)
    Refuse(call);
  Expect(context, context.builder.Less(context.builder.Int(0), signal.size()));
  return signal;
}

Value* ScaleOf(Context& context, const Call& call, const AbstractValue* norm, Value* points,
               bool is_forward) {
  ir::Builder& builder = context.builder;
  const std::string name = IsAbsent(norm) ? "backward" : ParseText(context, norm, "");
  if (name != "backward" && name != "forward" && name != "ortho") Refuse(call);
  Value* one = builder.Float(DType::kFloat64, 1);
  if (name == (is_forward ? "backward" : "forward")) return one;
  Value* divisor = builder.Cast(points, DType::kFloat64);
  return builder.Apply(Op::kDivide,
                       {one, name == "ortho" ? builder.Apply(Op::kSqrt, {divisor}) : divisor});
}

// `points` is the `n=` argument, or null for the default.
Nd AlongOneAxis(const Call& call, const Nd& signal, int axis, Value* points,
                const AbstractValue* norm, Transform transform) {
  Context& context = signal.context();
  ir::Builder& builder = context.builder;
  const auto [is_real, is_forward] = transform;
  Value* given = signal.extent(axis);
  if (given->Is(1)) Refuse(call);
  if (points == nullptr) {
    points = is_real && !is_forward
                 ? builder.Multiply(builder.Subtract(given, builder.Int(1)), builder.Int(2))
                 : given;
  }
  Expect(context, builder.And(builder.Less(builder.Int(1), points),
                              builder.LessEqual(points, builder.Int(tuning::kLongestTransform))));
  if (points != given) points = builder.Assume(points, {2, tuning::kLongestTransform});
  const std::vector dtypes = {is_real && is_forward ? DType::kFloat64 : DType::kComplex128,
                              DType::kFloat64,
                              is_real && !is_forward ? DType::kFloat64 : DType::kComplex128};
  const auto loop_of = [&](const char* name) {
    const PyRef gufunc = FindInModule("numpy.fft._pocketfft_umath", name);
    if (!gufunc) Refuse(call);
    return AddressOfLoop(context, gufunc.get(), dtypes);
  };
  Value* loop = nullptr;
  Value* length = points;
  if (is_real && is_forward) {
    loop = builder.Select(builder.Cast(builder.And(points, builder.Int(1)), DType::kBool),
                          loop_of("rfft_n_odd"), loop_of("rfft_n_even"));
    length = builder.Add(builder.Apply(Op::kRightShift, {points, builder.Int(1)}), builder.Int(1));
  } else {
    loop = loop_of(is_real ? "irfft" : is_forward ? "fft" : "ifft");
  }
  const int last = signal.rank() - 1;
  const Nd rows = signal.As(dtypes[0]).Move(axis, last);
  Values shape(rows.shape().begin(), rows.shape().end() - 1);
  const Nd scale =
      Nd(context, ScaleOf(context, call, norm, points, is_forward)).AsArray().Broadcast(shape);
  shape.insert(shape.begin() + axis, length);
  Value* output =
      ir::CallCoreLoop(builder, ir::CoreFunction::kFourier, loop, {rows.value(), scale.value()},
                       {given, length}, last, ir::Type::Array(dtypes[2], shape, {signal.order()}),
                       kAllFpErrors, context.deopt.FailureExit());
  output->node->label = call.name;
  output->node->is_optional = true;
  output->node->Get<ir::CoreLoopAttributes>().transformed_axis = axis;
  return {context, output};
}

core::Handler OfOneAxis(Transform transform) {
  return [transform](Context& context, const Call& call) {
    const auto [a, n, axis, norm] = call.Bind(1, {"a", "n", "axis", "norm"});
    const Nd signal = SignalOf(context, call, a, transform);
    return AlongOneAxis(call, signal, ParseAxis(context, axis, signal.rank(), -1),
                        IsAbsent(n) ? nullptr : ParseInt(context, n), norm, transform)
        .abstract_value();
  };
}

core::Handler OfSeveralAxes(Transform transform, bool takes_two) {
  return [transform, takes_two](Context& context, const Call& call) {
    const auto [a, s, given_axes, norm] = call.Bind(1, {"a", "s", "axes", "norm"});
    Nd signal = SignalOf(context, call, a, transform);
    const AbstractValue* named =
        given_axes == nullptr && takes_two
            ? context.values.Tuple({context.values.Int(-2), context.values.Int(-1)})
            : given_axes;
    ir::Axes axes = ir::COrder(signal.rank());
    if (!IsAbsent(named)) {
      axes.clear();
      for (const AbstractValue* axis : ShortItems(context, named).value_or(AbstractValues{}))
        axes.push_back(ParseAxis(context, axis, signal.rank()));
    }
    Values points(axes.size(), nullptr);
    if (!IsAbsent(s)) {
      if (IsAbsent(named) || s->is_scalar()) Refuse(call);
      points = ParseExtents(context, s);
    }
    // NumPy's releases differ in the order in which they transform more than two axes of a real
    // signal.
    if (axes.empty() || points.size() != axes.size() ||
        std::cmp_not_equal(std::popcount(SetOf(axes)), axes.size()) ||
        (transform.is_real && axes.size() > 2))
      Refuse(call);
    const bool ends_real = transform.is_real && !transform.is_forward;
    for (size_t step = 0; step < axes.size(); ++step) {
      const size_t i = ends_real ? step : axes.size() - 1 - step;
      signal = AlongOneAxis(call, signal, axes[i], points[i], norm,
                            {transform.is_real && i + 1 == axes.size(), transform.is_forward});
    }
    return signal.abstract_value();
  };
}

}  // namespace

void AddFourier(FunctionTable& table) {
  for (const Transform transform :
       {Transform{false, true}, {false, false}, {true, true}, {true, false}}) {
    const std::string name = std::string("fft.") + (transform.is_forward ? "" : "i") +
                             (transform.is_real ? "r" : "") + "fft";
    table.AddNumpy(name, OfOneAxis(transform));
    table.AddNumpy(name + "2", OfSeveralAxes(transform, /*takes_two=*/true));
    table.AddNumpy(name + "n", OfSeveralAxes(transform, /*takes_two=*/false));
  }
}

}  // namespace stillframe::capture::numpy
