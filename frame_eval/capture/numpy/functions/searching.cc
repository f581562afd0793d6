// Captures the functions that find positions, such as `nonzero`, `argmax` and `searchsorted`, and
// those that are built on a search, such as `digitize` and `interp`.

#include "codegen/ir/element_loops.h"
#include "frame_eval/capture/numpy/masks.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::capture::numpy {
namespace {

// Whether the key's place is after the element, in the order of `sort`, where NaNs come last.
Value* IsAfter(ir::Builder& builder, Value* key, Value* element, bool is_right) {
  Value* is_after = builder.Apply(is_right ? Op::kLessEqual : Op::kLess, {element, key});
  if (!IsFloat(key->dtype())) return is_after;
  Value* is_nan = builder.Apply(Op::kIsNan, {key});
  return builder.Or(
      is_after,
      is_right ? is_nan : builder.And(is_nan, builder.Not(builder.Apply(Op::kIsNan, {element}))));
}

Nd ArgExtremumByElements(Op extremum, const Nd& source, int axis) {
  ir::Builder& builder = source.builder();
  Values shape = source.shape();
  shape.erase(shape.begin() + axis);
  const Nd places = Nd::Empty(source.context(), DType::kInt64, shape);
  ir::ForEachPosition(builder, shape, [&](const Values& place) {
    Values position = place;
    position.insert(position.begin() + axis, builder.Int(0));
    places.Set(place, ir::For(builder, builder.Int(1), source.extent(axis),
                              {builder.Int(0), source.Get(position)},
                              [&](Value* index, const Values& best) {
                                position[axis] = index;
                                Value* element = source.Get(position);
                                Value* holds = builder.Apply(
                                    extremum == Op::kMinimum ? Op::kLessEqual : Op::kGreaterEqual,
                                    {best[1], element});
                                if (IsFloat(source.dtype()))
                                  holds = builder.Or(holds, builder.Apply(Op::kIsNan, {best[1]}));
                                return Values{builder.UnpredictableSelect(holds, best[0], index),
                                              builder.Apply(extremum, {best[1], element})};
                              })[0]);
  });
  return places;
}

// Searches for each key, and returns an array of `finish(key, place)`.
Nd SearchEach(const Call& call, const Nd& sorted, const Nd& keys, bool is_right, DType dtype,
              absl::FunctionRef<Value*(Value* key, Value* place)> finish) {
  Context& context = keys.context();
  ir::Builder& builder = context.builder;
  if (sorted.rank() != 1 || IsComplex(sorted.dtype())) Refuse(call);
  Expect(context, builder.Less(builder.Int(0), sorted.extent(0)));
  if (keys.rank() == 0)
    return {context, finish(keys.Get({}), Search(sorted, keys.Get({}), is_right, builder.Int(0)))};
  const Nd results = Nd::Empty(context, dtype, keys.shape());
  ir::Nest(builder, keys.shape(), ir::COrder(keys.rank()), {builder.Int(0)},
           [&](const Values& position, const Values& last) {
             Value* key = keys.Get(position);
             Value* place = Search(sorted, key, is_right, last[0]);
             results.Set(position, finish(key, place));
             return Values{place};
           });
  return results;
}

const AbstractValue* Places(const Call& call, const Nd& sorted, const Nd& keys, bool is_right) {
  const DType dtype = CommonDType({sorted, keys});
  return SearchEach(call, sorted.As(dtype), keys.As(dtype), is_right, DType::kInt64,
                    [](Value*, Value* place) { return place; })
      .abstract_value();
}

const AbstractValue* SearchSorted(Context& context, const Call& call) {
  const auto [a, v, given_side] = call.Bind(2, {"a", "v", "side"});
  const std::string side = ParseText(context, given_side, "left");
  if (side != "left" && side != "right") Refuse(call);
  return Places(call, Nd::Strong(context, a), Nd::Strong(context, v), side == "right");
}

const AbstractValue* Digitize(Context& context, const Call& call) {
  const auto [x, given_bins, right] = call.Bind(2, {"x", "bins", "right"});
  const Nd bins = Nd::Strong(context, given_bins);
  if (bins.rank() != 1 || IsComplex(bins.dtype())) Refuse(call);
  Expect(context, All(bins.Trim(0, 0, 1) <= bins.Trim(0, 1, 0)));
  return Places(call, bins, Nd::Strong(context, x), !ParseFlag(context, right));
}

const AbstractValue* Interpolate(Context& context, const Call& call) {
  const auto [x, given_xp, given_fp, given_left, given_right] =
      call.Bind(3, {"x", "xp", "fp", "left", "right"});
  ir::Builder& builder = context.builder;
  const Nd xp = Nd::Strong(context, given_xp).As(DType::kFloat64);
  const Nd fp = Nd::Strong(context, given_fp).As(DType::kFloat64);
  if (xp.rank() != 1 || fp.rank() != 1) Refuse(call);
  RequireEqual(context, xp.extent(0), fp.extent(0));
  Expect(context, builder.Less(builder.Int(1), xp.extent(0)));
  const auto end = [&](const AbstractValue* given, int index) {
    if (!IsAbsent(given) && !given->is_scalar()) Refuse(call);
    return (IsAbsent(given) ? fp.At(0, index) : Nd(context, given).As(DType::kFloat64)).value();
  };
  const Values ends = {end(given_left, 0), end(given_right, -1)};
  const Values limits = {xp.At(0, 0).value(), xp.At(0, -1).value()};
  const auto between = [&](Value* key, Value* place) {
    Value* above = builder.Minimum(builder.Maximum(place, builder.Int(1)),
                                   builder.Subtract(xp.extent(0), builder.Int(1)));
    Value* below = builder.Subtract(above, builder.Int(1));
    const Values xs = {xp.Get({below}), xp.Get({above})};
    const Values ys = {fp.Get({below}), fp.Get({above})};
    Value* slope = builder.Apply(Op::kDivide,
                                 {builder.Subtract(ys[1], ys[0]), builder.Subtract(xs[1], xs[0])});
    const auto from = [&](int side) {
      return builder.Add(builder.Multiply(slope, builder.Subtract(key, xs[side])), ys[side]);
    };
    const auto is_nan = [&](Value* value) { return builder.Apply(Op::kIsNan, {value}); };
    // As in NumPy, if interpolating from the left end gives a NaN, the right end is tried.
    Value* result = builder.Select(
        is_nan(from(0)),
        builder.Select(builder.And(is_nan(from(1)), builder.Equal(ys[0], ys[1])), ys[0], from(1)),
        from(0));
    // On a grid point, the result is exactly that point's value. `drop` is +0.0 there, so
    // subtracting it changes no bit, but gives the result the derivatives of the segment.
    Value* is_upper = builder.Equal(key, xs[1]);
    Value* point = builder.Select(is_upper, xs[1], xs[0]);
    Value* zero = builder.Float(DType::kFloat64, 0);
    Value* drop = builder.Subtract(zero, builder.Multiply(slope, builder.Subtract(key, point)));
    Value* on_point = builder.Subtract(builder.Select(is_upper, ys[1], ys[0]),
                                       builder.Select(is_nan(drop), zero, drop));
    result = builder.Select(builder.Equal(key, point), on_point, result);
    result = builder.Select(builder.Less(limits[1], key), ends[1],
                            builder.Select(builder.Less(key, limits[0]), ends[0], result));
    return builder.Select(is_nan(key), key, result);
  };
  return SearchEach(call, xp, Nd::Strong(context, x).As(DType::kFloat64), true, DType::kFloat64,
                    between)
      .abstract_value();
}

const AbstractValue* UnravelIndex(Context& context, const Call& call) {
  const auto [indices, given_shape] = call.Bind(2, {"indices", "shape"});
  ir::Builder& builder = context.builder;
  Value* rest = ParseInt(context, indices);
  const Values shape = NewShape(context, given_shape);
  Value* size = builder.Int(1);
  for (Value* extent : shape) size = ProductOfExtents(context, size, extent);
  context.deopt.Check(
      builder.And(builder.LessEqual(builder.Int(0), rest), builder.Less(rest, size)),
      Reason::kIndexOutOfBounds);
  AbstractValues position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    position[axis] = context.values.Numpy(builder.Apply(Op::kRemainder, {rest, shape[axis]}));
    rest = builder.Apply(Op::kFloorDivide, {rest, shape[axis]});
  }
  return context.values.Tuple(position);
}

}  // namespace

const AbstractValue* Nonzero(const Nd& source) {
  if (source.rank() == 0) core::BailOut(Reason::kNonzeroOfScalar);
  const Nd coordinates = Coordinates(source.As(DType::kBool));
  Nds columns;
  for (int axis = 0; axis < source.rank(); ++axis) columns.push_back(coordinates.At(1, axis));
  return TupleOf(source.context(), columns);
}

// If there is a NaN, it counts as the extremum.
Nd ArgExtremum(Op extremum, const Nd& given, const AbstractValue* given_axis, bool keeps_axes) {
  const auto [source, axis] = AlongAxis(given, given_axis);
  Value* length = CheckedCount(source, ir::AxisBit(axis));
  // On a long axis NumPy is faster, unless it would have to compute the elements first. It reads
  // them once and not twice, and stops at the first match among booleans.
  const core::CapturePolicy& policy = source.context().policy;
  const ir::Node* origin = given.value()->node;
  const bool is_stored_vector = source.rank() == 1 && (origin == nullptr || !origin->IsMap()) &&
                                !policy.is_final && !policy.runs_on_device &&
                                !policy.is_differentiated;
  if (source.dtype() == DType::kBool || is_stored_vector)
    Expect(source.context(),
           source.builder().LessEqual(length, source.builder().Int(tuning::kMostElementsToSearch)));
  if (source.rank() > 1 && !keeps_axes && !IsComplex(source.dtype()) &&
      source.order().back() == axis && !source.context().policy.is_final &&
      !source.context().deopt.Speculate(
          source.builder().LessEqual(source.builder().Int(tuning::kLongAxisForArgmax), length),
          Reason::kRowsShort)) {
    return ArgExtremumByElements(extremum, source, axis);
  }
  const Nd is_extreme =
      Equal(source, Reduce(extremum, source, ir::AxisBit(axis), source.rank() > 1));
  const Nd places = Where(IsFloat(source.dtype()) ? is_extreme | IsNan(source) : is_extreme,
                          Nd::Count(source.context(), length, source.rank() - 1 - axis),
                          source.AsOperand(length));
  const Nd first =
      Reduce(Op::kMinimum, places, ir::AxisBit(axis), keeps_axes && given.rank() > 0).InCOrder();
  return keeps_axes ? first.AtLeast(given.rank()) : first;
}

Value* Search(const Nd& sorted, Value* key, bool is_right, Value* guess) {
  ir::Builder& builder = sorted.builder();
  Value* one = builder.Int(1);
  const auto is_passed = [&](Value* index) {
    return IsAfter(builder, key, sorted.Get({index}), is_right);
  };
  const auto after = [&](Value* index) {
    return Values{builder.Add(index, builder.Cast(is_passed(index), DType::kInt64))};
  };
  // The answer is between `range[0]` and `range[0] + range[1]`.
  const auto halve = [&](const Values& range) {
    Value* half = builder.Apply(Op::kRightShift, {range[1], one});
    Value* middle = builder.Add(range[0], half);
    return Values{builder.UnpredictableSelect(is_passed(middle), middle, range[0]),
                  builder.Subtract(range[1], half)};
  };
  // Sorted keys tend to belong at the same place as the previous key, or at the next one.
  Value* below = builder.Maximum(builder.Subtract(guess, one), builder.Int(0));
  Value* above = builder.Minimum(builder.Add(guess, one), builder.Subtract(sorted.extent(0), one));
  return ir::Branch(
      builder, builder.And(is_passed(below), builder.Not(is_passed(above))),
      [&] { return after(builder.Add(below, one)); },
      [&] {
        return after(ir::While(
            builder, {builder.Int(0), sorted.extent(0)},
            [&](const Values& range) { return builder.Less(one, range[1]); }, halve)[0]);
      })[0];
}

void AddSearching(FunctionTable& table) {
  const auto source_of = [](Context& context, const Call& call) {
    return Nd::Strong(context, call.Bind(1, {"a"})[0]);
  };
  table.AddNumpyAndMethod("nonzero", [=](Context& context, const Call& call) {
    return Nonzero(source_of(context, call));
  });
  table.AddNumpy("flatnonzero", [=](Context& context, const Call& call) {
    return Nonzero(source_of(context, call).As(DType::kBool).Flat())->items[0];
  });
  table.AddNumpy("argwhere", [=](Context& context, const Call& call) {
    const Nd source = source_of(context, call);
    if (source.rank() == 0) Refuse(call);
    return Coordinates(source.As(DType::kBool)).InOrder({1, 0}).MarkedAsView().abstract_value();
  });
  for (const auto& [name, op] :
       {std::pair("argmin", Op::kMinimum), std::pair("argmax", Op::kMaximum)}) {
    table.AddNumpyAndMethod(name, [extremum = op](Context& context, const Call& call) {
      const auto [a, axis, keepdims] = call.Bind(1, {"a", "axis", "*keepdims"});
      return ArgExtremum(extremum, Nd::Strong(context, a), axis, ParseFlag(context, keepdims))
          .abstract_value();
    });
  }
  table.AddNumpyAndMethod("searchsorted", SearchSorted);
  table.AddNumpy("digitize", Digitize);
  table.AddNumpy("interp", Interpolate);
  table.AddNumpy("unravel_index", UnravelIndex);
}

}  // namespace stillframe::capture::numpy
