// Copies whose elements are repeated or shifted.
#include <algorithm>

#include "frame_eval/numpy/numpy.h"

namespace stillframe::numpy {
namespace {

// Each axis of the source is repeated whole `outer` times, and each element along it `inner` times.
Nd Spread(const Nd& source, const Values& outer, const Values& inner) {
  Tracer& tracer = source.tracer();
  Values shape;
  Values threefold;
  Nd spread = source;
  for (int axis = 0; axis < source.rank(); ++axis) {
    shape.push_back(ProductOfExtents(
        tracer, ProductOfExtents(tracer, outer[axis], source.extent(axis)), inner[axis]));
    threefold.insert(threefold.end(), {outer[axis], source.extent(axis), inner[axis]});
    spread = spread.Expand(3 * axis).Expand((3 * axis) + 2);
  }
  const Nd result = Nd::Empty(tracer, source.dtype(), shape);
  result.Reshape(threefold).Fill(spread);
  return result;
}

const Term* Tile(Tracer& tracer, const Call& call) {
  const auto [a, reps] = call.Bind(2, {"A", "reps"});
  ir::Builder& builder = tracer.builder;
  Values counts = NewShape(tracer, reps);
  const Nd source = Nd::Strong(tracer, a).AtLeast(static_cast<int>(counts.size()));
  if (source.rank() == 0 || 3 * source.rank() > kMaxRank) Refuse(call);
  // With nothing to repeat, NumPy keeps the order.
  if (!std::ranges::is_sorted(source.order()))
    Expect(tracer, builder.Not(builder.Equal(builder.Product(counts), builder.Int(1))));
  counts.insert(counts.begin(), source.rank() - counts.size(), builder.Int(1));
  return Spread(source, counts, Values(source.rank(), builder.Int(1))).term();
}

const Term* Repeat(Tracer& tracer, const Call& call) {
  const auto [a, repeats, given_axis] = call.Bind(2, {"a", "repeats", "axis"});
  const auto [source, axis] = AlongAxis(Nd::Strong(tracer, a), given_axis);
  if (3 * source.rank() > kMaxRank) Refuse(call);
  const Values ones(source.rank(), tracer.builder.Int(1));
  Values counts = ones;
  counts[axis] = NewShape(tracer, tracer.terms.Python(ParseInt(tracer, repeats)))[0];
  return Spread(source, ones, counts).term();
}

// Takes the elements along each axis that has a vector of indices. It fuses, where copies would
// not.
Nd Pick(const Nd& source, const std::map<int, Nd>& indices, const ir::Axes& order) {
  Tracer& tracer = source.tracer();
  ir::Axes axes = ir::COrder(source.rank());
  Values shape = source.shape();
  for (const auto& [axis, index] : indices) shape[axis] = index.extent(0);
  Values spread;
  for (const auto& [axis, index] : indices) {
    axes[axis] = ir::kIndexed;
    spread.push_back(
        ir::BroadcastTo(tracer.builder, index.Expand(1, source.rank() - 1 - axis).value(), shape));
  }
  return {tracer, ir::Gather(tracer.builder, source.value(), axes, spread, shape, order,
                             tracer.FailureExit())};
}

const Term* Roll(Tracer& tracer, const Call& call) {
  const auto [a, shift, axis] = call.Bind(2, {"a", "shift", "axis"});
  ir::Builder& builder = tracer.builder;
  const Nd array = Nd::Strong(tracer, a);
  const Nd source = IsAbsent(axis) ? array.Flat() : array;
  Terms axes =
      IsAbsent(axis) ? Terms{tracer.terms.Int(0)} : ShortItems(tracer, axis).value_or(Terms{axis});
  Terms shifts = ShortItems(tracer, shift).value_or(Terms{shift});
  if (shift->is_array() && shift->rank() == 1) {
    Expect(tracer, builder.Equal(shift->shape()[0], builder.Int(std::ssize(axes))));
    shifts.clear();
    for (int i = 0; i < std::ssize(axes); ++i) shifts.push_back(Row(tracer, shift, builder.Int(i)));
  }
  if (shifts.size() == 1) shifts.resize(axes.size(), shifts[0]);
  if (array.rank() == 0 || axes.empty() || shifts.size() != axes.size()) Refuse(call);
  std::map<int, Nd> indices;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int along = ParseAxis(tracer, axes[i], source.rank());
    Value* length = source.extent(along);
    const Nd index = Nd::Count(tracer, length) -
                     builder.Apply(Op::kRemainder, {ParseInt(tracer, shifts[i]),
                                                    builder.Maximum(length, builder.Int(1))});
    if (!indices.emplace(along, Where(index < 0, index + length, index)).second) Refuse(call);
  }
  const Nd rolled = Pick(source, indices, source.order());
  return (IsAbsent(axis) ? rolled.Reshape(array.shape()) : rolled).term();
}

// Before and after each axis, in turn.
Values ParseWidths(Tracer& tracer, const Call& call, const Term* given, int rank) {
  const Terms items = ShortItems(tracer, given).value_or(Terms{given});
  Values widths;
  const bool is_nested = !items.empty() && !items[0]->is_numeric();
  for (const Term* item : is_nested ? items : Terms{given}) {
    const Values pair = NewShape(tracer, item);
    if (pair.empty() || pair.size() > 2 || (is_nested && (item->is_numeric() || pair.size() != 2)))
      Refuse(call);
    widths.insert(widths.end(), {pair.front(), pair.back()});
  }
  if (widths.size() != 2 && std::ssize(widths) != 2 * ptrdiff_t{rank}) Refuse(call);
  while (std::ssize(widths) < 2 * ptrdiff_t{rank})
    widths.insert(widths.end(), {widths[0], widths[1]});
  return widths;
}

// `index` is less than one length outside the axis.
Nd Inside(const std::string& mode, const Nd& index, Value* length) {
  ir::Builder& builder = index.builder();
  Value* last = builder.Subtract(length, builder.Int(1));
  if (mode == "edge")
    return Apply("minimum", {Apply("maximum", {index, index.Beside(0)}), index.Beside(last)});
  if (mode == "wrap")
    return Where(index < 0, index + length, Where(index > last, index - length, index));
  const int repeats = mode == "symmetric" ? 1 : 0;
  return Where(
      index < 0, index.Beside(-repeats) - index,
      Where(index > last,
            index.Beside(builder.Add(builder.Add(last, last), builder.Int(repeats))) - index,
            index));
}

const Term* Pad(Tracer& tracer, const Call& call) {
  const auto [array, pad_width, given_mode, constant] =
      call.Bind(2, {"array", "pad_width", "mode", "*constant_values"});
  ir::Builder& builder = tracer.builder;
  const Nd source = Nd::Strong(tracer, array);
  const std::string mode = ParseText(tracer, given_mode, "constant");
  constexpr std::array kModes = {"constant", "edge", "wrap", "reflect", "symmetric"};
  if (source.rank() == 0 || std::ranges::count(kModes, mode) == 0 ||
      (constant != nullptr && (mode != "constant" || !constant->is_scalar())))
    Refuse(call);
  const Values widths = ParseWidths(tracer, call, pad_width, source.rank());
  const ir::Type& type = source.value()->type;
  const ir::Axes order = type.IsFortranContiguous() && !type.IsCContiguous()
                             ? ir::FortranOrder(source.rank())
                             : ir::COrder(source.rank());
  Values shape;
  for (int axis = 0; axis < source.rank(); ++axis) {
    Value* widest = builder.Maximum(widths[size_t{2} * axis], widths[(2 * axis) + 1]);
    Expect(tracer,
           builder.Less(widest, mode == "constant" || mode == "edge" ? builder.Int(INT32_MAX)
                                                                     : source.extent(axis)));
    if (mode == "edge") Expect(tracer, builder.Less(builder.Int(0), source.extent(axis)));
    shape.push_back(
        NewShape(tracer, tracer.terms.Python(builder.Add(
                             source.extent(axis),
                             builder.Add(widths[size_t{2} * axis], widths[(2 * axis) + 1]))))[0]);
  }
  if (mode != "constant") {
    std::map<int, Nd> indices;
    for (int axis = 0; axis < source.rank(); ++axis)
      indices.emplace(axis, Inside(mode, Nd::Count(tracer, shape[axis]) - widths[size_t{2} * axis],
                                   source.extent(axis)));
    return Pick(source, indices, order).term();
  }
  const Nd filler(tracer, ConvertItem(tracer, constant != nullptr ? constant : tracer.terms.Int(0),
                                      source.dtype()));
  const Nd padded = Nd::Empty(tracer, source.dtype(), shape, order);
  for (Value* extent : source.shape()) RequireOrderFrom(tracer, padded.value(), extent);
  Nd rest = padded;
  for (int axis = 0; axis < source.rank(); ++axis) {
    Value* before = widths[size_t{2} * axis];
    rest.Slice(axis, builder.Int(0), before).Fill(filler);
    rest.Slice(axis, builder.Add(before, source.extent(axis)), widths[(2 * axis) + 1]).Fill(filler);
    rest = rest.Slice(axis, before, source.extent(axis));
  }
  rest.Fill(source);
  return padded.term();
}

}  // namespace

void AddRearranging(FunctionTable& table) {
  table.AddNumpy("tile", Tile);
  table.AddNumpyAndMethod("repeat", Repeat);
  table.AddNumpy("roll", Roll);
  table.AddNumpy("pad", Pad);
}

}  // namespace stillframe::numpy
