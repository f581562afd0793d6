// Evenly spaced numbers, and grids of them.

#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::numpy {
namespace {

// In other dtypes, NumPy works out the length in those.
Nd Bound(Tracer& tracer, const Term* given, int if_absent) {
  const Term* term = IsAbsent(given) ? tracer.terms.Int(if_absent) : given;
  if (!term->is_scalar() || (term->dtype() != DType::kInt64 && term->dtype() != DType::kFloat64))
    trace::UnsupportedOn("a range bounded by", term);
  return {tracer, term};
}

// The ceiling of `(stop - start) / step`, where that is modest.
Value* StepsBetween(const Nd& start, const Nd& stop, const Nd& step) {
  Tracer& tracer = start.tracer();
  ir::Builder& builder = tracer.builder;
  const auto real = [&](const Nd& bound) { return builder.Cast(bound.value(), DType::kFloat64); };
  const auto expect_modest = [&](Value* number) {
    if (!IsInteger(number->dtype()))
      return Expect(tracer, builder.Less(builder.Apply(Op::kAbsolute, {number}),
                                         builder.Float(DType::kFloat64, 0x1p52)));
    Expect(tracer, builder.And(builder.Less(builder.Int(-(int64_t{1} << 52)), number),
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
  // A quotient that has underflowed still counts as one step.
  Expect(tracer,
         builder.Equal(builder.Cast(steps, DType::kBool), builder.Cast(span, DType::kBool)));
  return builder.Cast(builder.Apply(Op::kCeil, {steps}), DType::kInt64);
}

Nd Arange(const Nd& start, const Nd& stop, const Nd& step, std::optional<DType> wanted) {
  Tracer& tracer = start.tracer();
  ir::Builder& builder = tracer.builder;
  const DType own = IsFloat(CommonDType({start, stop, step})) ? DType::kFloat64 : DType::kInt64;
  const DType dtype = wanted.value_or(own);
  if (dtype == DType::kBool || dtype >= DType::kFloat16 || (IsFloat(own) && !IsFloat(dtype)))
    trace::Unsupported("`np.arange` in this dtype");
  const Nd index = Nd::Count(
      tracer, builder.Assume(builder.Maximum(StepsBetween(start, stop, step), builder.Int(0)),
                             ir::kExtentRange));
  const Values firsts = {
      builder.Cast(start.value(), own),
      builder.Add(builder.Cast(start.value(), own), builder.Cast(step.value(), own))};
  if (IsInteger(dtype)) {
    Expect(tracer,
           builder.And(FitsIn(builder, firsts[0], dtype), FitsIn(builder, firsts[1], dtype)));
    const Nd scaled = step.value()->Is(1) ? index : index * step;
    return (start.value()->Is(0) ? scaled : scaled + start).As(dtype);
  }
  // NumPy stores the first two, and steps on by their difference.
  const Nd first(tracer, builder.Cast(firsts[0], dtype));
  const Nd second(tracer, builder.Cast(firsts[1], dtype));
  const Nd difference(tracer, builder.Subtract(second.value(), first.value()));
  Expect(tracer, builder.Apply(Op::kIsFinite, {difference.value()}));
  return Where(index > 1, first + index.As(dtype) * difference, Where(index > 0, second, first));
}

const Term* ArangeFunction(Tracer& tracer, const Call& call) {
  const auto [first, second, step, dtype] = call.Bind(0, {"/start", "stop", "step", "dtype"});
  if (IsAbsent(first)) Refuse(call);
  const bool has_start = !IsAbsent(second);
  return Arange(Bound(tracer, has_start ? first : nullptr, 0),
                Bound(tracer, has_start ? second : first, 0), Bound(tracer, step, 1),
                IsAbsent(dtype) ? std::nullopt
                                : std::optional(ParseDType(tracer, dtype, DType::kFloat64)))
      .term();
}

Nd Spaced(Tracer& tracer, const Term* start, const Term* stop, const Term* num,
          const Term* endpoint) {
  Value* count = num != nullptr ? NewShape(tracer, tracer.terms.Python(ParseInt(tracer, num)))[0]
                                : tracer.builder.Int(50);
  return Linspace(Nd(tracer, start), Nd(tracer, stop), count, ParseFlag(tracer, endpoint, true));
}

const Term* LinspaceFunction(Tracer& tracer, const Call& call) {
  const auto [start, stop, num, endpoint, dtype] =
      call.Bind(2, {"start", "stop", "num", "endpoint", "*dtype"});
  const Nd points = Spaced(tracer, start, stop, num, endpoint);
  const DType wanted = ParseDType(tracer, dtype, points.dtype());
  return (IsInteger(wanted) ? Apply("floor", {points}) : points).As(wanted).term();
}

const Term* LogspaceFunction(Tracer& tracer, const Call& call) {
  const auto [start, stop, num, endpoint, base] =
      call.Bind(2, {"start", "stop", "num", "endpoint", "base"});
  if (base != nullptr && !base->is_python_scalar()) Refuse(call);
  const Nd exponents = Spaced(tracer, start, stop, num, endpoint);
  return Apply("power", {base != nullptr ? Nd(tracer, base) : exponents.Beside(10.0), exponents})
      .term();
}

// A vector along one axis of a grid.
Nd Along(const Nd& vector, int axis, int rank) {
  return vector.Expand(1, rank - 1 - axis).AtLeast(rank);
}

// One array whose rows are the vectors, each spread along its own axis.
const Term* DenseGrid(const Nds& vectors, DType dtype) {
  Tracer& tracer = vectors[0].tracer();
  const int rank = static_cast<int>(vectors.size());
  Values shape = {tracer.builder.Int(rank)};
  for (const Nd& vector : vectors) shape.push_back(vector.extent(0));
  const Nd grid = Nd::Empty(tracer, dtype, shape);
  for (int axis = 0; axis < rank; ++axis) grid.At(0, axis).Fill(Along(vectors[axis], axis, rank));
  return grid.term();
}

const Term* Meshgrid(Tracer& tracer, const Call& call) {
  const auto [sparse, given_indexing] =
      Call{call.name, {}, call.keywords}.Bind(0, {"sparse", "indexing"});
  const std::string indexing = ParseText(tracer, given_indexing, "xy");
  if (indexing != "xy" && indexing != "ij") Refuse(call);
  Nds grids = ParseArrays(tracer, tracer.terms.Tuple(call.positional));
  const int rank = static_cast<int>(grids.size());
  Values shape(rank);
  for (int i = 0; i < rank; ++i) {
    const int axis = indexing == "xy" && rank > 1 && i < 2 ? 1 - i : i;
    shape[axis] = grids[i].size();
    grids[i] = Along(grids[i].Flat(), axis, rank);
  }
  for (Nd& grid : grids)
    grid = (ParseFlag(tracer, sparse) ? grid : grid.Broadcast(shape)).Copy(ir::COrder(rank));
  return TupleOf(tracer, grids);
}

const Term* Indices(Tracer& tracer, const Call& call) {
  const auto [dimensions, dtype] = call.Bind(1, {"dimensions", "dtype"});
  Nds vectors;
  for (Value* extent : NewShape(tracer, dimensions)) vectors.push_back(Nd::Count(tracer, extent));
  if (dimensions->is_numeric() || vectors.empty() || (dtype != nullptr && IsAbsent(dtype)))
    Refuse(call);
  const DType wanted = ParseDType(tracer, dtype, DType::kInt64);
  if (wanted == DType::kBool) Refuse(call);
  return DenseGrid(vectors, wanted);
}

struct Bounds {
  Nd start;
  Nd stop;
  Nd step;
  Value* count;  // Null unless an imaginary step gives one.
};

Bounds BoundsOf(Tracer& tracer, const Term* slice) {
  ir::Builder& builder = tracer.builder;
  if (slice->form != Form::kSlice || IsAbsent(slice->items[1]))
    trace::UnsupportedOn("a grid over", slice);
  const Term* step = slice->items[2];
  const bool is_count = step->form == Form::kComplex;
  Bounds bounds = {Bound(tracer, slice->items[0], 0), Bound(tracer, slice->items[1], 0),
                   Bound(tracer, is_count ? nullptr : step, 1), nullptr};
  if (!is_count) return bounds;
  Value* count = step->items[1]->value;
  const auto number = [&](double value) { return builder.Float(DType::kFloat64, value); };
  Expect(tracer, builder.And(builder.Equal(step->items[0]->value, number(0)),
                             builder.And(builder.LessEqual(number(2), count),
                                         builder.Less(count, number(INT32_MAX)))));
  bounds.count = builder.Assume(builder.Cast(count, DType::kInt64), {2, INT32_MAX});
  bounds.step = (bounds.stop - bounds.start) / builder.Subtract(bounds.count, builder.Int(1));
  return bounds;
}

trace::Handler Grid(bool is_sparse) {
  return [is_sparse](Tracer& tracer, const Call& call) {
    const Term* key = call.positional[0];
    const bool is_single = key->form != Form::kTuple;
    std::vector<Bounds> axes;
    Nds numbers;
    for (const Term* slice : is_single ? Terms{key} : key->items) {
      const Bounds& bounds = axes.emplace_back(BoundsOf(tracer, slice));
      numbers.insert(numbers.end(), {bounds.start, bounds.stop, bounds.step});
    }
    if (axes.empty()) Refuse(call);
    if (is_single && axes[0].count == nullptr) return RangeOfSlice(tracer, key).term();
    const DType dtype = CommonDType(numbers);
    Nds vectors;
    for (const auto& [start, stop, step, count] : axes) {
      Value* length = count != nullptr ? count : StepsBetween(start, stop, step);
      Expect(tracer, tracer.builder.LessEqual(tracer.builder.Int(0), length));
      vectors.push_back(
          Nd::Count(tracer, tracer.builder.Assume(length, ir::kExtentRange)).As(dtype) * step +
          start);
    }
    if (is_single) return vectors[0].term();
    if (!is_sparse) return DenseGrid(vectors, dtype);
    for (int axis = 0; axis < std::ssize(vectors); ++axis)
      vectors[axis] = Along(vectors[axis], axis, static_cast<int>(vectors.size()));
    return TupleOf(tracer, vectors);
  };
}

}  // namespace

Nd Linspace(const Nd& start, const Nd& stop, Value* count, bool has_endpoint) {
  Tracer& tracer = start.tracer();
  ir::Builder& builder = tracer.builder;
  const DType dtype = InexactDType(CommonDType({start, stop}));
  if (start.rank() + stop.rank() > 0 || !IsFloat(dtype))
    trace::Unsupported("`np.linspace` between these bounds");
  Value* gaps = builder.Subtract(count, builder.Int(has_endpoint ? 1 : 0));
  Expect(tracer, builder.Less(builder.Int(0), gaps));
  Expect(tracer, Not(Equal(stop.As(dtype), start.As(dtype))).value());
  const Nd step = (stop.As(dtype) - start.As(dtype)) / gaps;
  Expect(tracer, step.As(DType::kBool).value());
  const Nd index = Nd::Count(tracer, count);
  const Nd points = index.As(dtype) * step + start.As(dtype);
  return has_endpoint ? Where(Equal(index, gaps), stop.As(dtype), points) : points;
}

Nd RangeOfSlice(Tracer& tracer, const Term* slice) {
  const Bounds bounds = BoundsOf(tracer, slice);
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

}  // namespace stillframe::numpy
