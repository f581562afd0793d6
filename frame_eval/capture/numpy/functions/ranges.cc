// Captures the functions that make evenly spaced numbers and grids of them, such as `arange`,
// `linspace` and `meshgrid`. The numbers are elementwise functions of an index, so they can fuse.

#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture::numpy {
namespace {

// Only int64 and float64 are accepted, since NumPy computes the length in the bounds' own dtype.
Nd Bound(Context& context, const AbstractValue* given, int if_absent) {
  const AbstractValue* value = IsAbsent(given) ? context.values.Int(if_absent) : given;
  if (!value->is_scalar() || (value->dtype() != DType::kInt64 && value->dtype() != DType::kFloat64))
    core::BailOutOn(Reason::kRangeBoundedBy, value);
  return {context, value};
}

// Returns the ceiling of `(stop - start) / step`. It expects the quotient and any integer bounds to
// be small enough for float64 to hold them exactly.
Value* StepsBetween(const Nd& start, const Nd& stop, const Nd& step) {
  Context& context = start.context();
  ir::Builder& builder = context.builder;
  const auto real = [&](const Nd& bound) { return builder.Cast(bound.value(), DType::kFloat64); };
  const auto expect_modest = [&](Value* number) {
    if (!IsInteger(number->dtype()))
      return Expect(context, builder.Less(builder.Apply(Op::kAbsolute, {number}),
                                          builder.Float(DType::kFloat64, 0x1p52)));
    Expect(context, builder.And(builder.Less(builder.Int(-(int64_t{1} << 52)), number),
                                builder.Less(number, builder.Int(int64_t{1} << 52))));
  };
  for (const Nd* bound : {&start, &stop, &step}) {
    if (IsInteger(bound->dtype())) expect_modest(bound->value());
  }
  if (IsInteger(start.dtype()) && IsInteger(stop.dtype()) && step.value()->Is(1))
    return builder.Subtract(stop.value(), start.value());
  Value* span = builder.Subtract(real(stop), real(start));
  Value* steps = builder.Apply(Op::kDivide, {span, real(step)});
  expect_modest(steps);
  // NumPy counts a quotient that underflows to zero as one step, so that case is left to it.
  Expect(context,
         builder.Equal(builder.Cast(steps, DType::kBool), builder.Cast(span, DType::kBool)));
  return builder.Cast(builder.Apply(Op::kCeil, {steps}), DType::kInt64);
}

Nd Arange(const Nd& start, const Nd& stop, const Nd& step, std::optional<DType> wanted) {
  Context& context = start.context();
  ir::Builder& builder = context.builder;
  const DType own = IsFloat(CommonDType({start, stop, step})) ? DType::kFloat64 : DType::kInt64;
  const DType dtype = wanted.value_or(own);
  if (dtype == DType::kBool || IsHalfOrComplex(dtype) || (IsFloat(own) && !IsFloat(dtype)))
    core::BailOut(Reason::kArangeInDtype);
  const Nd index = Nd::Count(
      context, builder.Assume(builder.Maximum(StepsBetween(start, stop, step), builder.Int(0)),
                              ir::kExtentRange));
  const Values firsts = {
      builder.Cast(start.value(), own),
      builder.Add(builder.Cast(start.value(), own), builder.Cast(step.value(), own))};
  if (IsInteger(dtype)) {
    Expect(context,
           builder.And(FitsIn(builder, firsts[0], dtype), FitsIn(builder, firsts[1], dtype)));
    const Nd scaled = step.value()->Is(1) ? index : index * step;
    return (start.value()->Is(0) ? scaled : scaled + start).As(dtype);
  }
  // NumPy stores the first two elements, and uses their difference as the step for the others.
  const Nd first(context, builder.Cast(firsts[0], dtype));
  const Nd second(context, builder.Cast(firsts[1], dtype));
  const Nd difference(context, builder.Subtract(second.value(), first.value()));
  Expect(context, builder.Apply(Op::kIsFinite, {difference.value()}));
  return Where(index > 1, first + index.As(dtype) * difference, Where(index > 0, second, first));
}

const AbstractValue* ArangeFunction(Context& context, const Call& call) {
  const auto [first, second, step, dtype] = call.Bind(0, {"/start", "stop", "step", "dtype"});
  if (IsAbsent(first)) Refuse(call);
  const bool has_start = !IsAbsent(second);
  return Arange(Bound(context, has_start ? first : nullptr, 0),
                Bound(context, has_start ? second : first, 0), Bound(context, step, 1),
                IsAbsent(dtype) ? std::nullopt
                                : std::optional(ParseDType(context, dtype, DType::kFloat64)))
      .abstract_value();
}

Nd Spaced(Context& context, const AbstractValue* start, const AbstractValue* stop,
          const AbstractValue* num, const AbstractValue* endpoint) {
  Value* count = num != nullptr
                     ? NewShape(context, context.values.Python(ParseInt(context, num)))[0]
                     : context.builder.Int(50);
  return Linspace(Nd(context, start), Nd(context, stop), count, ParseFlag(context, endpoint, true));
}

const AbstractValue* LinspaceFunction(Context& context, const Call& call) {
  const auto [start, stop, num, endpoint, dtype] =
      call.Bind(2, {"start", "stop", "num", "endpoint", "*dtype"});
  const Nd points = Spaced(context, start, stop, num, endpoint);
  const DType wanted = ParseDType(context, dtype, points.dtype());
  return (IsInteger(wanted) ? Apply("floor", {points}) : points).As(wanted).abstract_value();
}

const AbstractValue* LogspaceFunction(Context& context, const Call& call) {
  const auto [start, stop, num, endpoint, base] =
      call.Bind(2, {"start", "stop", "num", "endpoint", "base"});
  if (base != nullptr && !base->is_python_scalar()) Refuse(call);
  const Nd exponents = Spaced(context, start, stop, num, endpoint);
  return Apply("power",
               {base != nullptr ? Nd(context, base) : exponents.AsOperand(10.0), exponents})
      .abstract_value();
}

// Returns a view of the vector that lies along one axis of a grid, and has length 1 on the others.
Nd Along(const Nd& vector, int axis, int rank) {
  return vector.Expand(1, rank - 1 - axis).AtLeast(rank);
}

// Stacks the vectors into one array, after broadcasting each along its own axis of the grid.
const AbstractValue* DenseGrid(const Nds& vectors, DType dtype) {
  Context& context = vectors[0].context();
  const int rank = static_cast<int>(vectors.size());
  Values shape = {context.builder.Int(rank)};
  for (const Nd& vector : vectors) shape.push_back(vector.extent(0));
  const Nd grid = Nd::Empty(context, dtype, shape);
  for (int axis = 0; axis < rank; ++axis) grid.At(0, axis).Fill(Along(vectors[axis], axis, rank));
  return grid.abstract_value();
}

const AbstractValue* Meshgrid(Context& context, const Call& call) {
  const auto [sparse, given_indexing] =
      Call{call.name, {}, call.keywords}.Bind(0, {"sparse", "indexing"});
  const std::string indexing = ParseText(context, given_indexing, "xy");
  if (indexing != "xy" && indexing != "ij") Refuse(call);
  Nds grids = ParseArrays(context, context.values.Tuple(call.positional));
  const int rank = static_cast<int>(grids.size());
  Values shape(rank);
  for (int i = 0; i < rank; ++i) {
    const int axis = indexing == "xy" && rank > 1 && i < 2 ? 1 - i : i;
    shape[axis] = grids[i].size();
    grids[i] = Along(grids[i].Flat(), axis, rank);
  }
  for (Nd& grid : grids)
    grid = (ParseFlag(context, sparse) ? grid : grid.Broadcast(shape)).Copy(ir::COrder(rank));
  return TupleOf(context, grids);
}

const AbstractValue* Indices(Context& context, const Call& call) {
  const auto [dimensions, dtype] = call.Bind(1, {"dimensions", "dtype"});
  Nds vectors;
  for (Value* extent : NewShape(context, dimensions)) vectors.push_back(Nd::Count(context, extent));
  if (dimensions->is_numeric() || vectors.empty() || (dtype != nullptr && IsAbsent(dtype)))
    Refuse(call);
  const DType wanted = ParseDType(context, dtype, DType::kInt64);
  if (wanted == DType::kBool) Refuse(call);
  return DenseGrid(vectors, wanted);
}

struct Bounds {
  Nd start;
  Nd stop;
  Nd step;
  Value* count;  // The number of points if the step is imaginary, as in `0:1:5j`, or else null.
};

Bounds BoundsOf(Context& context, const AbstractValue* slice) {
  ir::Builder& builder = context.builder;
  if (slice->form != Form::kSlice || IsAbsent(slice->items[1]))
    core::BailOutOn(Reason::kGridOver, slice);
  const AbstractValue* step = slice->items[2];
  const bool is_count = step->form == Form::kComplex;
  Bounds bounds = {Bound(context, slice->items[0], 0), Bound(context, slice->items[1], 0),
                   Bound(context, is_count ? nullptr : step, 1), nullptr};
  if (!is_count) return bounds;
  Value* count = step->items[1]->ir_value;
  const auto number = [&](double value) { return builder.Float(DType::kFloat64, value); };
  Expect(context, builder.And(builder.Equal(step->items[0]->ir_value, number(0)),
                              builder.And(builder.LessEqual(number(2), count),
                                          builder.Less(count, number(INT32_MAX)))));
  bounds.count = builder.Assume(builder.Cast(count, DType::kInt64), {2, INT32_MAX});
  bounds.step = (bounds.stop - bounds.start) / builder.Subtract(bounds.count, builder.Int(1));
  return bounds;
}

core::Handler Grid(bool is_sparse) {
  return [is_sparse](Context& context, const Call& call) {
    const AbstractValue* key = call.positional[0];
    const bool is_single = key->form != Form::kTuple;
    std::vector<Bounds> axes;
    Nds numbers;
    for (const AbstractValue* slice : is_single ? AbstractValues{key} : key->items) {
      const Bounds& bounds = axes.emplace_back(BoundsOf(context, slice));
      numbers.insert(numbers.end(), {bounds.start, bounds.stop, bounds.step});
    }
    if (axes.empty()) Refuse(call);
    if (is_single && axes[0].count == nullptr) return RangeOfSlice(context, key).abstract_value();
    const DType dtype = CommonDType(numbers);
    Nds vectors;
    for (const auto& [start, stop, step, count] : axes) {
      Value* length = count != nullptr ? count : StepsBetween(start, stop, step);
      Expect(context, context.builder.LessEqual(context.builder.Int(0), length));
      vectors.push_back(
          Nd::Count(context, context.builder.Assume(length, ir::kExtentRange)).As(dtype) * step +
          start);
    }
    if (is_single) return vectors[0].abstract_value();
    if (!is_sparse) return DenseGrid(vectors, dtype);
    for (int axis = 0; axis < std::ssize(vectors); ++axis)
      vectors[axis] = Along(vectors[axis], axis, static_cast<int>(vectors.size()));
    return TupleOf(context, vectors);
  };
}

}  // namespace

Nd Linspace(const Nd& start, const Nd& stop, Value* count, bool has_endpoint) {
  Context& context = start.context();
  ir::Builder& builder = context.builder;
  const DType dtype = InexactDType(CommonDType({start, stop}));
  if (start.rank() + stop.rank() > 0 || !IsFloat(dtype))
    core::BailOut(Reason::kLinspaceBetweenBounds);
  Value* gaps = builder.Subtract(count, builder.Int(has_endpoint ? 1 : 0));
  Expect(context, builder.Less(builder.Int(0), gaps));
  Expect(context, Not(Equal(stop.As(dtype), start.As(dtype))).value());
  const Nd step = (stop.As(dtype) - start.As(dtype)) / gaps;
  Expect(context, step.As(DType::kBool).value());
  const Nd index = Nd::Count(context, count);
  const Nd points = index.As(dtype) * step + start.As(dtype);
  return has_endpoint ? Where(Equal(index, gaps), stop.As(dtype), points) : points;
}

Nd RangeOfSlice(Context& context, const AbstractValue* slice) {
  const Bounds bounds = BoundsOf(context, slice);
  if (bounds.count == nullptr) return Arange(bounds.start, bounds.stop, bounds.step, std::nullopt);
  return Linspace(bounds.start, bounds.stop, bounds.count);
}

void AddRanges(FunctionTable& table) {
  table.AddNumpy("arange", ArangeFunction);
  table.AddNumpy("linspace", LinspaceFunction);
  table.AddNumpy("logspace", LogspaceFunction);
  table.AddNumpy("meshgrid", Meshgrid);
  table.AddNumpy("indices", Indices);
  table.AddIndexed("mgrid", Grid(false));
  table.AddIndexed("ogrid", Grid(true));
}

}  // namespace stillframe::capture::numpy
