// The same elements in another shape.
#include <algorithm>
#include <ranges>

#include "codegen/ir/arrays.h"
#include "codegen/transforms/autodiff/gradient.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::numpy {
namespace {

// Fills in the one extent that may be negative.
void CompleteShape(Tracer& tracer, ir::Values& shape, Value* size) {
  ir::Builder& builder = tracer.builder;
  Value* known = builder.Int(1);
  Value** unknown = nullptr;
  for (Value*& extent : shape) {
    Value* is_negative = builder.Less(extent, builder.Int(0));
    if (!is_negative->Is(1) && tracer.Speculate(builder.Not(is_negative), "a size is left open")) {
      is_negative = builder.Bool(false);
    }
    if (tracer.Decide(is_negative)) {
      if (std::exchange(unknown, &extent) != nullptr) trace::Fails("two sizes are left open");
      continue;
    }
    tracer.Check(builder.And(builder.LessEqual(extent, builder.Int(ir::kExtentRange.high)),
                             builder.Not(builder.Apply(Op::kMultiplyWraps, {known, extent}))),
                 "a size is too large");
    extent = builder.Assume(extent, ir::kExtentRange);
    known = builder.Multiply(known, extent);
  }
  if (unknown != nullptr) {
    tracer.Check(builder.Less(builder.Int(0), known), "an open size cannot be worked out");
    *unknown = builder.Assume(builder.Apply(Op::kFloorDivide, {size, known}), ir::kExtentRange);
    known = builder.Multiply(known, *unknown);
  }
  tracer.Check(builder.Equal(known, size), "a new shape has another size");
}

// A view if one stride leads through all the elements, and otherwise a copy.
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
  if (array.tracer().Speculate(copies, "an array can be reshaped in place") ||
      array.tracer().Decide(copies))
    return array.Reshape({length});
  return array.Restride(array.dtype(), builder.Int(0), {length}, {step},
                        {{0}, ir::Packing::kStrided});
}

// With only axes of length 1 put in or taken out, a reshape is a view whatever the strides.
std::optional<ir::ViewMap> UnitAxesView(ir::Builder& builder, const Term* array,
                                        const ir::Values& shape) {
  ir::ViewMap map = {ir::ViewMap::Identity(builder, array->value).offsets, {}};
  const ir::Axes moving = ir::Without(ir::COrder(array->rank()), array->value->type.UnitAxes());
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

// Where only NumPy knows whether it copies, since neither a derivative nor a C program can call it.
const Term* ReshapeByCopy(const Nd& array, const ir::Values& shape) {
  const Nd copy = array.Copy(ir::COrder(array.rank()));
  ir::MarkAsMaybeView(*copy.value()->node);
  return copy.Reshape(shape).term();
}

const Term* Reshape(Tracer& tracer, const Call& call, const Term* given, const Term* new_shape,
                    const Term* order) {
  const Nd source = Nd::Strong(tracer, given);
  ir::Values shape = ParseExtents(tracer, new_shape);
  if (given->is_scalar() && shape.empty()) return tracer.terms.Numpy(source.value());
  if (ParseOrder(tracer, order, 'C') != 'C') Refuse(call);
  const Nd array = source.AsArray();
  const std::optional<ir::ViewMap> map = UnitAxesView(tracer.builder, array.term(), shape);
  if (map.has_value()) return array.View(*map).term();
  CompleteShape(tracer, shape, array.size());
  if (!array.value()->type.IsCContiguous()) {
    if ((shape.size() != 1 && tracer.state().machine.IsInGradient()) ||
        tracer.lessons.exports.has_value())
      return ReshapeByCopy(array, shape);
    if (shape.size() != 1) Refuse(call);  // Only NumPy knows whether it copies.
    return ReshapeToVector(array, shape[0]).term();
  }
  // NumPy gives this view strides, where the others of a new empty array have none.
  Value* has_elements = tracer.builder.Less(tracer.builder.Int(0), array.size());
  if (shape.size() > 1 && !tracer.NeedsVirtualObjects() &&
      !tracer.Speculate(has_elements, "an empty array is reshaped") && !tracer.Decide(has_elements))
    Refuse(call);
  return array.Reshape(shape).term();
}

const Term* ReshapeMethod(Tracer& tracer, Call call) {
  const Term* shape = GatherArguments(tracer, call);
  if (shape == nullptr) trace::Fails("a shape is missing");
  const auto [self, order] = call.Bind(1, {"/self", "*order"});
  return Reshape(tracer, call, self, shape, order);
}

// The result must own its data, so it is the flat one that is allocated.
const Term* FlatCopy(const Nd& source) {
  const Nd flat = Nd::Empty(source.tracer(), source.dtype(), {source.size()});
  flat.Reshape(source.shape()).Fill(source);
  return flat.term();
}

Nd InIndexOrder(Tracer& tracer, const Call& call) {
  const auto [a, order] = call.Bind(1, {"a", "order"});
  const Nd array = Nd::Strong(tracer, a).AsArray();
  const char letter = ParseOrder(tracer, order, 'C');
  if (letter != 'C' && letter != 'F') Refuse(call);
  return letter == 'C' ? array : array.Transpose(ir::FortranOrder(array.rank()));
}

const Term* Ravel(Tracer& tracer, const Call& call) {
  const Nd array = InIndexOrder(tracer, call);
  if (tracer.NeedsVirtualObjects() && !array.value()->type.IsCContiguous())
    return ReshapeByCopy(array, {array.size()});
  return IsPackedIn(array, ir::COrder(array.rank())) ? array.Reshape({array.size()}).term()
                                                     : FlatCopy(array);
}

}  // namespace

bool IsPackedIn(const Nd& array, const ir::Axes& order) {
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
  Expect(array.tracer(),
         builder.And(builder.Not(is_packed), builder.Less(builder.Int(0), array.size())));
  return false;
}

const Term* GatherArguments(Tracer& tracer, Call& call) {
  const Terms rest(call.positional.begin() + 1, call.positional.end());
  call.positional.resize(1);
  if (rest.empty()) return nullptr;
  return rest.size() == 1 ? rest[0] : tracer.terms.Tuple(rest);
}

void AddShapes(FunctionTable& table) {
  table.AddNumpy("reshape", [](Tracer& tracer, const Call& call) {
    const auto [a, shape, order] = call.Bind(2, {"/a", "shape", "order"});
    // It had another name.
    if (call.positional.size() < 2 && NumpyRelease() < Release{2, 1}) Refuse(call);
    return Reshape(tracer, call, a, shape, order);
  });
  table.AddArrayMethod("reshape", ReshapeMethod);
  table.AddNumpyAndMethod("ravel", Ravel);
  table.AddArrayMethod("flatten", [](Tracer& tracer, const Call& call) {
    return FlatCopy(InIndexOrder(tracer, call));
  });
}

}  // namespace stillframe::numpy
