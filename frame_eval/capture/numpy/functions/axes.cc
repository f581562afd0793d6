// Captures the functions that move, add, drop, reverse or repeat axes, such as `transpose`,
// `squeeze` and `broadcast_to`. They return views, so no elements are copied.
#include <algorithm>

#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture::numpy {
namespace {

// Leaves a scalar to NumPy, where it has its own versions of these methods.
Nd ArrayOf(Context& context, const Call& call, const AbstractValue* value) {
  const Nd array(context, value);
  if (!array.abstract_value()->is_array()) Refuse(call);
  return array;
}

const AbstractValue* Transpose(const Call& call, const Nd& array, const AbstractValue* axes) {
  const ir::Axes permutation = IsAbsent(axes) ? ir::FortranOrder(array.rank())
                                              : ParseAxes(array.context(), axes, array.rank());
  if (std::ssize(permutation) != array.rank())
    core::BailOut({Reason::kAxesDoNotMatchArray, call.name});
  return array.Transpose(permutation).abstract_value();
}

const AbstractValue* SwapAxes(Context& context, const Call& call) {
  const auto [a, axis1, axis2] = call.Bind(3, {"/a", "/axis1", "/axis2"});
  const Nd array = ArrayOf(context, call, a);
  ir::Axes permutation = ir::COrder(array.rank());
  const int first = ParseAxis(context, axis1, array.rank());
  std::swap(permutation[first], permutation[ParseAxis(context, axis2, array.rank())]);
  return array.Transpose(permutation).abstract_value();
}

const AbstractValue* MoveAxis(Context& context, const Call& call) {
  const auto [a, source, destination] = call.Bind(3, {"a", "source", "destination"});
  const Nd array = ArrayOf(context, call, a);
  const ir::Axes from = ParseAxes(context, source, array.rank());
  const ir::Axes to = ParseAxes(context, destination, array.rank());
  if (IsAbsent(source) || IsAbsent(destination) || from.size() != to.size()) Refuse(call);
  const ir::Axes others = ir::Without(ir::COrder(array.rank()), SetOf(from));
  const auto* next = others.begin();
  ir::Axes permutation;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const auto* moved = std::ranges::find(to, axis);
    permutation.push_back(moved != to.end() ? from[moved - to.begin()] : *next++);
  }
  return array.Transpose(permutation).abstract_value();
}

const AbstractValue* Squeeze(Context& context, const Call& call) {
  const auto [a, axis] = call.Bind(1, {"a", "axis"});
  ir::Builder& builder = context.builder;
  const Nd array = ArrayOf(context, call, a);
  if (array.rank() == 0 || (axis != nullptr && TypeOf(axis) == &PyList_Type)) Refuse(call);
  const ir::AxisSet dropped = IsAbsent(axis) ? array.value()->type.UnitAxes()
                                             : SetOf(ParseAxes(context, axis, array.rank()));
  ir::ViewMap map = ir::ViewMap::Identity(builder, array.value());
  for (int each = array.rank() - 1; each >= 0; --each) {
    if (ir::Contains(dropped, each)) {
      RequireEqual(context, array.extent(each), builder.Int(1));
      map.axes.erase(map.axes.begin() + each);
    } else if (IsAbsent(axis)) {
      Expect(context, builder.Not(builder.Equal(array.extent(each), builder.Int(1))));
    }
  }
  return (dropped == 0 ? array : array.View(map)).abstract_value();
}

const AbstractValue* ExpandDims(Context& context, const Call& call) {
  const auto [a, axis] = call.Bind(2, {"a", "axis"});
  Nd array = Nd::Strong(context, a);
  const auto count =
      static_cast<int>(ShortItems(context, axis).value_or(AbstractValues{axis}).size());
  if (IsAbsent(axis) || count == 0) Refuse(call);
  ir::Axes added = ParseAxes(context, axis, array.rank() + count);
  std::ranges::sort(added);
  for (const int each : added) array = array.Expand(each);
  return array.abstract_value();
}

const AbstractValue* BroadcastTo(Context& context, const Call& call) {
  const auto [array, shape] = call.Bind(2, {"array", "shape"});
  const Nd source = Nd::Strong(context, array).AsArray();
  const Values wanted = NewShape(context, shape);
  Value* size = context.builder.Int(SizeOf(source.dtype()));
  for (Value* extent : wanted) size = ProductOfExtents(context, size, extent);
  return source.View(ir::ViewMap::Identity(context.builder, source.value()))
      .Broadcast(wanted)
      .ReadOnly()
      .abstract_value();
}

core::Handler AtLeast(int rank) {
  return [rank](Context& context, const Call& call) {
    return Nd::Strong(context, call.Bind(1, {"/a"})[0]).AtLeast(rank).abstract_value();
  };
}

core::Handler Flip(std::optional<int> fixed_axis) {
  return [fixed_axis](Context& context, const Call& call) {
    const auto [m, axis] = call.Bind(1, {"m", "axis"});
    Nd array = ArrayOf(context, call, m);
    if (array.rank() == 0 || (fixed_axis.has_value() && axis != nullptr)) Refuse(call);
    const ir::Axes axes = ParseAxes(
        context, fixed_axis.has_value() ? context.values.Int(*fixed_axis) : axis, array.rank());
    array = array.View(ir::ViewMap::Identity(context.builder, array.value()));
    for (const int each : axes) array = array.Flip(each);
    return array.abstract_value();
  };
}

const AbstractValue* SlidingWindowView(Context& context, const Call& call) {
  const auto [x, window_shape, axis] = call.Bind(2, {"x", "window_shape", "axis"});
  Nd array = ArrayOf(context, call, x);
  const Values widths = NewShape(context, window_shape);
  const ir::Axes axes = ParseAxes(context, axis, array.rank());
  if (axes.empty() || axes.size() != widths.size() || axes.size() + array.rank() > kMaxRank)
    Refuse(call);
  for (size_t i = 0; i < axes.size(); ++i) {
    context.deopt.Check(context.builder.LessEqual(widths[i], array.extent(axes[i])),
                        Reason::kWindowLargerThanArray);
    array = Windows(array, axes[i], widths[i]);
  }
  return array.ReadOnly().abstract_value();
}

}  // namespace

Nd Windows(const Nd& array, int axis, Value* width) {
  ir::Builder& builder = array.builder();
  Values shape = array.shape();
  Values strides;
  for (int each = 0; each < array.rank(); ++each) strides.push_back(array.stride(each));
  shape[axis] = builder.Assume(builder.Add(builder.Subtract(shape[axis], width), builder.Int(1)),
                               ir::kExtentRange);
  shape.push_back(width);
  strides.push_back(strides[axis]);
  // The new axis has the same stride as `axis`. In such a tie, the later axis is the inner one.
  ir::Axes order = array.value()->type.layout.order;
  auto* place = std::ranges::find(order, axis);
  if (place == order.end()) core::BailOut(Reason::kWindowsAlongAxisThatDoesNotMove);

  order.insert(place + 1, array.rank());
  return array.Restride(array.dtype(), builder.Int(0), shape, strides,
                        {order, ir::Packing::kStrided});
}

void AddAxes(FunctionTable& table) {
  table.AddNumpy("transpose", [](Context& context, const Call& call) {
    const auto [a, axes] = call.Bind(1, {"a", "axes"});
    return Transpose(call, ArrayOf(context, call, a), axes);
  });
  table.AddArrayMethod("transpose", [](Context& context, Call call) {
    const AbstractValue* axes = TakeVariadicArguments(context, call);
    const auto [self] = call.Bind(1, {"/self"});
    return self->is_scalar() && axes == nullptr
               ? self
               : Transpose(call, ArrayOf(context, call, self), axes);
  });
  table.AddNumpyAndMethod("swapaxes", SwapAxes);
  table.AddNumpy("moveaxis", MoveAxis);
  table.AddNumpyAndMethod("squeeze", Squeeze);
  table.AddNumpy("expand_dims", ExpandDims);
  table.AddNumpy("broadcast_to", BroadcastTo);
  table.AddNumpy("atleast_1d", AtLeast(1));
  table.AddNumpy("atleast_2d", AtLeast(2));
  table.AddNumpy("flip", Flip(std::nullopt));
  table.AddNumpy("flipud", Flip(0));
  table.AddNumpy("fliplr", Flip(1));
  table.AddNumpy("lib.stride_tricks.sliding_window_view", SlidingWindowView);
}

}  // namespace stillframe::capture::numpy
