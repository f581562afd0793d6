// Captures `reshape`, `ravel` and `flatten`.
//
// Whether NumPy returns a view or a copy depends on the strides, and the program can tell the
// difference by writing. The handlers therefore make the same choice, or leave the call to NumPy.
#include <algorithm>
#include <ranges>

#include "codegen/ir/arrays.h"
#include "codegen/transforms/autodiff/gradient.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture::numpy {
namespace {

// Infers the extent that is given as negative, if any, and checks that the shape has this size.
void CompleteShape(Context& context, ir::Values& shape, Value* size) {
  ir::Builder& builder = context.builder;
  Value* known = builder.Int(1);
  Value** unknown = nullptr;
  for (Value*& extent : shape) {
    Value* is_negative = builder.Less(extent, builder.Int(0));
    if (!is_negative->Is(1) &&
        context.deopt.Speculate(builder.Not(is_negative), Reason::kSizeLeftOpen)) {
      is_negative = builder.Bool(false);
    }
    if (context.path.Decide(is_negative)) {
      if (std::exchange(unknown, &extent) != nullptr) core::BailOut(Reason::kTwoSizesLeftOpen);
      continue;
    }
    context.deopt.Check(
        builder.And(builder.LessEqual(extent, builder.Int(ir::kExtentRange.high)),
                    builder.Not(builder.Apply(Op::kMultiplyWraps, {known, extent}))),
        Reason::kSizeTooLarge);
    extent = builder.Assume(extent, ir::kExtentRange);
    known = builder.Multiply(known, extent);
  }
  if (unknown != nullptr) {
    context.deopt.Check(builder.Less(builder.Int(0), known), Reason::kOpenSizeCannotBeWorkedOut);
    *unknown = builder.Assume(builder.Apply(Op::kFloorDivide, {size, known}), ir::kExtentRange);
    known = builder.Multiply(known, *unknown);
  }
  context.deopt.Check(builder.Equal(known, size), Reason::kNewShapeHasAnotherSize);
}

// Returns a view if a single stride reaches all the elements in order, and otherwise a copy.
Nd ReshapeToVector(const Nd& array, Value* length) {
  ir::Builder& builder = array.builder();
  Value* step = builder.Int(SizeOf(array.dtype()));
  Value* count = builder.Int(1);
  Value* is_uneven = builder.Bool(false);
  for (int axis = array.rank() - 1; axis >= 0; --axis) {
    Value* moves = builder.Less(builder.Int(1), array.extent(axis));
    Value* is_innermost = builder.And(moves, builder.Equal(count, builder.Int(1)));
    step = builder.Select(is_innermost, array.stride(axis), step);
    Value* runs_on = builder.Equal(array.stride(axis), builder.Multiply(step, count));
    is_uneven = builder.Or(is_uneven, builder.And(moves, builder.Not(runs_on)));
    count = builder.Multiply(count, array.extent(axis));
  }
  Value* copies = builder.And(is_uneven, builder.Less(builder.Int(0), length));
  if (array.context().deopt.Speculate(copies, Reason::kArrayCanBeReshapedInPlace) ||
      array.context().path.Decide(copies))
    return array.Reshape({length});
  return array.Restride(array.dtype(), builder.Int(0), {length}, {step},
                        {{0}, ir::Packing::kStrided});
}

// A reshape that only adds or removes axes of length 1 is a view, whatever the strides. Returns
// nothing for any other reshape.
std::optional<ir::ViewMap> UnitAxesView(ir::Builder& builder, const AbstractValue* array,
                                        const ir::Values& shape) {
  ir::ViewMap map = {ir::ViewMap::Identity(builder, array->ir_value).offsets, {}};
  const ir::Axes moving = ir::Without(ir::COrder(array->rank()), array->ir_value->type.UnitAxes());
  const auto* next = moving.begin();
  for (Value* extent : shape) {
    if (extent->Is(1)) {
      map.axes.push_back({ir::ViewMap::kNewAxis, builder.Int(0), extent});
    } else if (next != moving.end() &&
               (extent == array->shape()[*next] || (moving.size() == 1 && extent->Is(-1)))) {
      map.axes.push_back({*next, builder.Int(1), array->shape()[*next]});
      ++next;
    } else {
      return std::nullopt;
    }
  }
  return next == moving.end() ? std::optional(map) : std::nullopt;
}

// A gradient cannot call NumPy and a package may run without it, so they copy when it is unknown
// whether NumPy would. The copy is marked, so that neither array may be written afterwards.
const AbstractValue* ReshapeByCopy(const Nd& array, const ir::Values& shape) {
  const Nd copy = array.Copy(ir::COrder(array.rank()));
  ir::MarkAsMaybeView(*copy.value()->node);
  return copy.Reshape(shape).abstract_value();
}

const AbstractValue* Reshape(Context& context, const Call& call, const AbstractValue* given,
                             const AbstractValue* new_shape, const AbstractValue* order) {
  const Nd source = Nd::Strong(context, given);
  ir::Values shape = ParseExtents(context, new_shape);
  if (given->is_scalar() && shape.empty()) return context.values.Numpy(source.value());
  if (ParseOrder(context, order, 'C') != 'C') Refuse(call);
  const Nd array = source.AsArray();
  const std::optional<ir::ViewMap> map =
      UnitAxesView(context.builder, array.abstract_value(), shape);
  if (map.has_value()) return array.View(*map).abstract_value();
  CompleteShape(context, shape, array.size());
  if (!array.value()->type.IsCContiguous()) {
    if ((shape.size() != 1 && context.policy.is_differentiated) || context.policy.is_final)
      return ReshapeByCopy(array, shape);
    if (shape.size() != 1) Refuse(call);  // Only NumPy knows whether it copies.
    return ReshapeToVector(array, shape[0]).abstract_value();
  }
  // Reshaping a new empty array gives it real strides, whereas its other views have zero strides.
  // That case is left to NumPy.
  Value* has_elements = context.builder.Less(context.builder.Int(0), array.size());
  if (shape.size() > 1 && !context.policy.needs_virtual_objects &&
      !context.deopt.Speculate(has_elements, Reason::kEmptyArrayReshaped) &&
      !context.path.Decide(has_elements))
    Refuse(call);
  return array.Reshape(shape).abstract_value();
}

const AbstractValue* ReshapeMethod(Context& context, Call call) {
  const AbstractValue* shape = TakeVariadicArguments(context, call);
  if (shape == nullptr) core::BailOut(Reason::kShapeMissing);
  const auto [self, order] = call.Bind(1, {"/self", "*order"});
  return Reshape(context, call, self, shape, order);
}

// The result must own its data, so the flat array is allocated and is filled through a view.
const AbstractValue* FlatCopy(const Nd& source) {
  const Nd flat = Nd::Empty(source.context(), source.dtype(), {source.size()});
  flat.Reshape(source.shape()).Fill(source);
  return flat.abstract_value();
}

Nd InIndexOrder(Context& context, const Call& call) {
  const auto [a, order] = call.Bind(1, {"a", "order"});
  const Nd array = Nd::Strong(context, a).AsArray();
  const char letter = ParseOrder(context, order, 'C');
  if (letter != 'C' && letter != 'F') Refuse(call);
  return letter == 'C' ? array : array.Transpose(ir::FortranOrder(array.rank()));
}

const AbstractValue* Ravel(Context& context, const Call& call) {
  const Nd array = InIndexOrder(context, call);
  if (context.policy.needs_virtual_objects && !array.value()->type.IsCContiguous())
    return ReshapeByCopy(array, {array.size()});
  return IsContiguousIn(array, ir::COrder(array.rank()))
             ? array.Reshape({array.size()}).abstract_value()
             : FlatCopy(array);
}

}  // namespace

bool IsContiguousIn(const Nd& array, const ir::Axes& order) {
  const ir::Type& type = array.value()->type;
  if (type.layout == ir::Layout{ir::Without(order, type.UnitAxes())}) return true;
  ir::Builder& builder = array.builder();
  Value* is_packed = builder.Bool(true);
  Value* bytes = builder.Int(SizeOf(array.dtype()));
  for (const int axis : std::views::reverse(order)) {
    is_packed = builder.And(is_packed, builder.Or(builder.Equal(array.extent(axis), builder.Int(1)),
                                                  builder.Equal(array.stride(axis), bytes)));
    bytes = builder.Multiply(bytes, array.extent(axis));
  }
  Expect(array.context(),
         builder.And(builder.Not(is_packed), builder.Less(builder.Int(0), array.size())));
  return false;
}

const AbstractValue* TakeVariadicArguments(Context& context, Call& call) {
  const AbstractValues rest(call.positional.begin() + 1, call.positional.end());
  call.positional.resize(1);
  if (rest.empty()) return nullptr;
  return rest.size() == 1 ? rest[0] : context.values.Tuple(rest);
}

void AddShapes(FunctionTable& table) {
  table.AddNumpy("reshape", [](Context& context, const Call& call) {
    const auto [a, shape, order] = call.Bind(2, {"/a", "shape", "order"});
    // Before NumPy 2.1, the keyword `shape` was called `newshape`.
    if (call.positional.size() < 2 && NumpyRelease() < Release{2, 1}) Refuse(call);
    return Reshape(context, call, a, shape, order);
  });
  table.AddArrayMethod("reshape", ReshapeMethod);
  table.AddNumpyAndMethod("ravel", Ravel);
  table.AddArrayMethod("flatten", [](Context& context, const Call& call) {
    return FlatCopy(InIndexOrder(context, call));
  });
}

}  // namespace stillframe::capture::numpy
