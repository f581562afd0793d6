// Captures `tile`, `repeat`, `roll` and `pad`, which copy an array with its elements repeated or
// shifted.
#include <algorithm>

#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture::numpy {
namespace {

// Each axis of the source is repeated whole `outer` times, and each element along it `inner` times.
Nd Spread(const Nd& source, const Values& outer, const Values& inner) {
  Context& context = source.context();
  Values shape;
  Values threefold;
  Nd spread = source;
  for (int axis = 0; axis < source.rank(); ++axis) {
    shape.push_back(ProductOfExtents(
        context, ProductOfExtents(context, outer[axis], source.extent(axis)), inner[axis]));
    threefold.insert(threefold.end(), {outer[axis], source.extent(axis), inner[axis]});
    spread = spread.Expand(3 * axis).Expand((3 * axis) + 2);
  }
  const Nd result = Nd::Empty(context, source.dtype(), shape);
  result.Reshape(threefold).Fill(spread);
  return result;
}

const AbstractValue* Tile(Context& context, const Call& call) {
  const auto [a, reps] = call.Bind(2, {"A", "reps"});
  ir::Builder& builder = context.builder;
  Values counts = NewShape(context, reps);
  const Nd source = Nd::Strong(context, a).AtLeast(static_cast<int>(counts.size()));
  if (source.rank() == 0 || 3 * source.rank() > kMaxRank) Refuse(call);
  // If all the counts are 1, NumPy keeps the source's memory order rather than use C order.
  if (!std::ranges::is_sorted(source.order()))
    Expect(context, builder.Not(builder.Equal(builder.Product(counts), builder.Int(1))));
  counts.insert(counts.begin(), source.rank() - counts.size(), builder.Int(1));
  const Nd tiled = Spread(source, counts, Values(source.rank(), builder.Int(1)));
  return (builder.Product(counts)->Is(1) ? tiled : tiled.MarkedAsView()).abstract_value();
}

const AbstractValue* Repeat(Context& context, const Call& call) {
  const auto [a, repeats, given_axis] = call.Bind(2, {"a", "repeats", "axis"});
  const auto [source, axis] = AlongAxis(Nd::Strong(context, a), given_axis);
  if (3 * source.rank() > kMaxRank) Refuse(call);
  const Values ones(source.rank(), context.builder.Int(1));
  Values counts = ones;
  counts[axis] = NewShape(context, context.values.Python(ParseInt(context, repeats)))[0];
  return Spread(source, ones, counts).abstract_value();
}

// Gathers along each axis that has a vector of indices. Unlike copies of slices, a gather can fuse.
Nd Pick(const Nd& source, const std::map<int, Nd>& indices, const ir::Axes& order) {
  Context& context = source.context();
  ir::Axes axes = ir::COrder(source.rank());
  Values shape = source.shape();
  for (const auto& [axis, index] : indices) shape[axis] = index.extent(0);
  Values spread;
  for (const auto& [axis, index] : indices) {
    axes[axis] = ir::kIndexed;
    spread.push_back(
        ir::BroadcastTo(context.builder, index.Expand(1, source.rank() - 1 - axis).value(), shape));
  }
  return {context, ir::Gather(context.builder, source.value(), axes, spread, shape, order,
                              context.deopt.FailureExit())};
}

// Rolls by copying two slices. It is for the NPU, which gathers one element at a time but copies in
// vectors.
Nd RolledByCopies(const Nd& source, int axis, Value* shift) {
  ir::Builder& builder = source.builder();
  const Nd rolled = Nd::Empty(source.context(), source.dtype(), source.shape(), source.order());
  shift = builder.Minimum(shift, source.extent(axis));
  Value* rest = builder.Subtract(source.extent(axis), shift);
  rolled.Slice(axis, shift, rest).Fill(source.Slice(axis, builder.Int(0), rest));
  rolled.Slice(axis, builder.Int(0), shift).Fill(source.Slice(axis, rest, shift));
  return rolled;
}

const AbstractValue* Roll(Context& context, const Call& call) {
  const auto [a, shift, axis] = call.Bind(2, {"a", "shift", "axis"});
  ir::Builder& builder = context.builder;
  const Nd array = Nd::Strong(context, a);
  const Nd source = IsAbsent(axis) ? array.Flat() : array;
  AbstractValues axes = IsAbsent(axis) ? AbstractValues{context.values.Int(0)}
                                       : ShortItems(context, axis).value_or(AbstractValues{axis});
  AbstractValues shifts = ShortItems(context, shift).value_or(AbstractValues{shift});
  if (shift->is_array() && shift->rank() == 1) {
    Expect(context, builder.Equal(shift->shape()[0], builder.Int(std::ssize(axes))));
    shifts.clear();
    for (int i = 0; i < std::ssize(axes); ++i)
      shifts.push_back(Row(context, shift, builder.Int(i)));
  }
  if (shifts.size() == 1) shifts.resize(axes.size(), shifts[0]);
  if (array.rank() == 0 || axes.empty() || shifts.size() != axes.size()) Refuse(call);
  std::map<int, Value*> distances;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int along = ParseAxis(context, axes[i], source.rank());
    Value* distance = builder.Apply(
        Op::kRemainder,
        {ParseInt(context, shifts[i]), builder.Maximum(source.extent(along), builder.Int(1))});
    if (!distances.emplace(along, distance).second) Refuse(call);
  }
  Nd rolled = source;
  std::map<int, Nd> indices;
  for (const auto& [along, distance] : distances) {
    if (!context.policy.has_fast_gather) {
      rolled = RolledByCopies(rolled, along, distance);
      continue;
    }
    const Nd index = Nd::Count(context, source.extent(along)) - distance;
    indices.emplace(along, Where(index < 0, index + source.extent(along), index));
  }
  if (!indices.empty()) rolled = Pick(source, indices, source.order());
  return (IsAbsent(axis) ? rolled.Reshape(array.shape()) : rolled).abstract_value();
}

// Returns two widths for each axis: the padding before it, and the padding after it.
Values ParseWidths(Context& context, const Call& call, const AbstractValue* given, int rank) {
  const AbstractValues items = ShortItems(context, given).value_or(AbstractValues{given});
  Values widths;
  const bool is_nested = !items.empty() && !items[0]->is_numeric();
  for (const AbstractValue* item : is_nested ? items : AbstractValues{given}) {
    const Values pair = NewShape(context, item);
    if (pair.empty() || pair.size() > 2 || (is_nested && (item->is_numeric() || pair.size() != 2)))
      Refuse(call);
    widths.insert(widths.end(), {pair.front(), pair.back()});
  }
  if (widths.size() != 2 && std::ssize(widths) != 2 * ptrdiff_t{rank}) Refuse(call);
  while (std::ssize(widths) < 2 * ptrdiff_t{rank})
    widths.insert(widths.end(), {widths[0], widths[1]});
  return widths;
}

// Maps an index in the padding to the index that it copies from. Except in "edge" mode, `index`
// must be less than `length` outside the axis.
Nd SourceIndexOfPadding(const std::string& mode, const Nd& index, Value* length) {
  ir::Builder& builder = index.builder();
  Value* last = builder.Subtract(length, builder.Int(1));
  if (mode == "edge")
    return Apply("minimum", {Apply("maximum", {index, index.AsOperand(0)}), index.AsOperand(last)});
  if (mode == "wrap")
    return Where(index < 0, index + length, Where(index > last, index - length, index));
  const int repeats = mode == "symmetric" ? 1 : 0;
  return Where(
      index < 0, index.AsOperand(-repeats) - index,
      Where(index > last,
            index.AsOperand(builder.Add(builder.Add(last, last), builder.Int(repeats))) - index,
            index));
}

// Returns a view of the elements that pad one side of an axis.
Nd Margin(const std::string& mode, const Nd& inside, int axis, Value* width, bool is_after) {
  ir::Builder& builder = inside.builder();
  const Nd outwards = is_after != (mode == "wrap") ? inside.Flip(axis) : inside;
  if (mode == "edge") return outwards.Slice(axis, builder.Int(0), builder.Int(1));
  const Nd nearest = outwards.Slice(axis, builder.Int(mode == "reflect" ? 1 : 0), width);
  return is_after ? nearest : nearest.Flip(axis);
}

// Pads by copying slices, for the same reason as `RolledByCopies`. The margins of each axis include
// the padding of the earlier axes, which fills the corners.
void FillMargins(const std::string& mode, const Nd& padded, const Nd& source,
                 const Values& widths) {
  ir::Builder& builder = padded.builder();
  for (int axis = 0; axis < source.rank(); ++axis) {
    Nd part = padded;
    for (int later = axis + 1; later < source.rank(); ++later)
      part = part.Slice(later, widths[size_t{2} * later], source.extent(later));
    Value* before = widths[size_t{2} * axis];
    Value* after = widths[(2 * axis) + 1];
    const Nd inside = part.Slice(axis, before, source.extent(axis));
    part.Slice(axis, builder.Int(0), before).Fill(Margin(mode, inside, axis, before, false));
    part.Slice(axis, builder.Add(before, source.extent(axis)), after)
        .Fill(Margin(mode, inside, axis, after, true));
  }
}

const AbstractValue* Pad(Context& context, const Call& call) {
  const auto [array, pad_width, given_mode, constant] =
      call.Bind(2, {"array", "pad_width", "mode", "*constant_values"});
  ir::Builder& builder = context.builder;
  const Nd source = Nd::Strong(context, array);
  const std::string mode = ParseText(context, given_mode, "constant");
  constexpr std::array kModes = {"constant", "edge", "wrap", "reflect", "symmetric"};
  if (source.rank() == 0 || std::ranges::count(kModes, mode) == 0 ||
      (constant != nullptr && (mode != "constant" || !constant->is_scalar())))
    Refuse(call);
  const Values widths = ParseWidths(context, call, pad_width, source.rank());
  const ir::Type& type = source.value()->type;
  const ir::Axes order = type.IsFortranContiguous() && !type.IsCContiguous()
                             ? ir::FortranOrder(source.rank())
                             : ir::COrder(source.rank());
  Values shape;
  for (int axis = 0; axis < source.rank(); ++axis) {
    Value* widest = builder.Maximum(widths[size_t{2} * axis], widths[(2 * axis) + 1]);
    Expect(context,
           builder.Less(widest, mode == "constant" || mode == "edge" ? builder.Int(INT32_MAX)
                                                                     : source.extent(axis)));
    if (mode == "edge") Expect(context, builder.Less(builder.Int(0), source.extent(axis)));
    shape.push_back(
        NewShape(context, context.values.Python(builder.Add(
                              source.extent(axis),
                              builder.Add(widths[size_t{2} * axis], widths[(2 * axis) + 1]))))[0]);
  }
  if (mode != "constant" && context.policy.has_fast_gather) {
    std::map<int, Nd> indices;
    for (int axis = 0; axis < source.rank(); ++axis)
      indices.emplace(axis, SourceIndexOfPadding(
                                mode, Nd::Count(context, shape[axis]) - widths[size_t{2} * axis],
                                source.extent(axis)));
    return Pick(source, indices, order).abstract_value();
  }
  const Nd filler(
      context,
      ConvertItem(context, constant != nullptr ? constant : context.values.Int(0), source.dtype()));
  const Nd padded = Nd::Empty(context, source.dtype(), shape, order);
  for (Value* extent : source.shape()) RequireOrderFrom(context, padded.value(), extent);
  Nd rest = padded;
  for (int axis = 0; axis < source.rank(); ++axis) {
    Value* before = widths[size_t{2} * axis];
    if (mode == "constant") {
      rest.Slice(axis, builder.Int(0), before).Fill(filler);
      rest.Slice(axis, builder.Add(before, source.extent(axis)), widths[(2 * axis) + 1])
          .Fill(filler);
    }
    rest = rest.Slice(axis, before, source.extent(axis));
  }
  rest.Fill(source);
  if (mode != "constant") FillMargins(mode, padded, source, widths);
  return padded.abstract_value();
}

}  // namespace

void AddRearranging(FunctionTable& table) {
  table.AddNumpy("tile", Tile);
  table.AddNumpyAndMethod("repeat", Repeat);
  table.AddNumpy("roll", Roll);
  table.AddNumpy("pad", Pad);
}

}  // namespace stillframe::capture::numpy
