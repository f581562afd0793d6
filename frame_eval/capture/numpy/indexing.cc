// Captures reads and writes of `array[key]`.
//
// Basic indexing, by integers, slices, `None` and `...`, is handled here, and gives a view or an
// element. Other keys are passed on to masks.h and advanced_indexing.h.
#include <algorithm>

#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/advanced_indexing.h"
#include "frame_eval/capture/numpy/broadcast.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/masks.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture::numpy {
namespace {

struct Run {
  Value* start;
  Value* length;
};

// Computes the start and the length of a slice along one axis, by Python's rules.
class Slicer {
 public:
  Slicer(Context& context, const AbstractValue* slice, Value* length)
      : context_(context),
        builder_(context.builder),
        length_(length),
        start_(Bound(slice->items[0])),
        stop_(Bound(slice->items[1])),
        step_(IsAbsent(slice->items[2]) ? builder_.Int(1) : Bound(slice->items[2])) {}

  Value* step() const { return step_; }

  Run Slice() {
    Value* stride = builder_.Apply(Op::kAbsolute, {step_});
    context_.deopt.Check(builder_.Less(builder_.Int(0), stride), Reason::kSliceStepZero);
    Value* forward = builder_.Less(builder_.Int(0), step_);
    const Run up = Forward();
    const Run down = Backward();
    Value* span =
        builder_.Assume(builder_.Select(forward, up.length, down.length), ir::kExtentRange);
    Value* last =
        builder_.Apply(Op::kFloorDivide, {builder_.Subtract(span, builder_.Int(1)), stride});
    Value* length = builder_.Assume(builder_.Add(last, builder_.Int(1)), ir::kExtentRange);
    // `a[:, i:i + 1]` is a common way to keep an axis for broadcasting, which works best if the
    // length is known to be 1.
    Value* one = builder_.Int(1);
    if (SpellsOneElement() &&
        context_.deopt.Speculate(builder_.Equal(length, one), Reason::kSliceOfOneElementEmpty)) {
      length = one;
    }
    return {builder_.Select(forward, up.start, down.start), length};
  }

 private:
  Value* Bound(const AbstractValue* bound) {
    if (IsAbsent(bound)) return nullptr;
    Value* index = AsIndex(context_, bound);
    if (index == nullptr && bound->is_numeric()) core::BailOut(Reason::kSliceBoundNoInteger);
    if (index == nullptr) core::BailOutOn(Reason::kSliceBoundedBy, bound);
    return index;
  }

  bool SpellsOneElement() {
    if (!step_->Is(1)) return false;
    if (stop_ == nullptr) return start_ != nullptr && start_->Is(-1);
    return builder_.Subtract(stop_, start_ != nullptr ? start_ : builder_.Int(0))->Is(1);
  }

  // Counts a bound from the end if it is negative, and clamps it to [low, low + length]. For a
  // constant of moderate size, a clamp that could only affect an empty slice is omitted, so that
  // `[1:-1]`, `[2:]` and `[:-2]` all get the same expression for their length, max(n - 2, 0).
  Value* Resolve(Value* bound, int64_t low, bool needs_floor, bool needs_ceiling) {
    const bool is_modest = bound->range.Within({-INT32_MAX, INT32_MAX}) && bound->is_constant();
    Value* from_end = builder_.Add(length_, bound);
    if (needs_floor || !is_modest) from_end = builder_.Maximum(from_end, builder_.Int(low));
    Value* from_start = bound;
    if (needs_ceiling || !is_modest)
      from_start = builder_.Minimum(bound, builder_.Add(length_, builder_.Int(low)));
    return builder_.Select(builder_.Less(bound, builder_.Int(0)), from_end, from_start);
  }

  Value* Distance(Value* from, Value* to) {
    return builder_.Maximum(builder_.Subtract(to, from), builder_.Int(0));
  }

  Run Forward() {
    Value* start = start_ != nullptr ? Resolve(start_, 0, true, false) : builder_.Int(0);
    return {start, Distance(start, stop_ != nullptr ? Resolve(stop_, 0, false, true) : length_)};
  }

  Run Backward() {
    Value* before_first = builder_.Int(-1);
    Value* start =
        start_ != nullptr ? Resolve(start_, -1, false, true) : builder_.Add(length_, before_first);
    return {start,
            Distance(stop_ != nullptr ? Resolve(stop_, -1, true, false) : before_first, start)};
  }

  Context& context_;
  ir::Builder& builder_;
  Value* length_;
  Value* start_;  // Null if it is omitted.
  Value* stop_;   // Null if it is omitted.
  Value* step_;
};

struct Selection {
  ir::ViewMap map;
  bool is_element;  // The key has one integer for each axis, and nothing else.
};

Value* IntegerIndex(Context& context, const AbstractValue* item) {
  if (item->is_scalar() && IsInexact(item->dtype())) core::BailOut(Reason::kIndexFloat);
  if (item->is_scalar() && IsInteger(item->dtype())) return AsIndex(context, item);
  if (item->IsObjectOf(&PyLong_Type)) core::BailOut(Reason::kIndexOutOfBounds);
  core::BailOut({Reason::kIndexingArrayWith, Describe(item)});
}

Selection Select(Context& context, const AbstractValue* array, const AbstractValue* key) {
  ir::Builder& builder = context.builder;
  AbstractValues items = KeyItems(context, key);
  const auto count = [&](PyObject* constant) {
    return std::ranges::count_if(
        items, [constant](const AbstractValue* item) { return item->Is(constant); });
  };
  const bool has_ellipsis = count(Py_Ellipsis) > 0;
  const ptrdiff_t skipped =
      array->rank() - (std::ssize(items) - count(Py_None) - count(Py_Ellipsis));
  if (count(Py_Ellipsis) > 1) core::BailOut(Reason::kIndexHasTwoEllipses);
  if (!has_ellipsis) items.push_back(context.values.Constant(Py_Ellipsis));
  for (const AbstractValue* item : items) {
    if (item->form != Form::kSlice && !item->Is(Py_None) && !item->Is(Py_Ellipsis))
      IntegerIndex(context, item);
  }
  if (skipped < 0) core::BailOut(Reason::kTooManyIndices);

  ir::ViewMap map;
  for (const AbstractValue* item : items) {
    const int axis = static_cast<int>(map.offsets.size());
    if (item->Is(Py_None)) {
      map.axes.push_back({ir::ViewMap::kNewAxis, builder.Int(0), builder.Int(1)});
    } else if (item->Is(Py_Ellipsis)) {
      for (int whole = axis; whole < axis + skipped; ++whole) {
        map.offsets.push_back(builder.Int(0));
        map.axes.push_back({whole, builder.Int(1), array->shape()[whole]});
      }
    } else if (item->form == Form::kSlice) {
      Slicer slicer(context, item, array->shape()[axis]);
      const Run run = slicer.Slice();
      map.offsets.push_back(run.start);
      map.axes.push_back({axis, slicer.step(), run.length});
    } else {
      map.offsets.push_back(
          NormalizeIndex(context, IntegerIndex(context, item), array->shape()[axis]));
    }
  }
  if (map.axes.size() > kMaxRank) core::BailOut(Reason::kArrayHasTooManyAxes);
  return {map, map.axes.empty() && !has_ellipsis};
}

const AbstractValue* Take(Context& context, const AbstractValue* array,
                          const Selection& selection) {
  if (selection.is_element)
    return context.values.Numpy(
        ir::GetElement(context.builder, array->ir_value, selection.map.offsets));
  const AbstractValue* view =
      context.values.ViewOf(array, ir::View(context.builder, array->ir_value, selection.map));
  const bool has_steps = std::ranges::any_of(selection.map.axes, [](const ir::ViewMap::Axis& axis) {
    return axis.source_axis != ir::ViewMap::kNewAxis && !axis.step->Is(1) && !axis.step->Is(-1);
  });
  if (has_steps && MayOverlapItself(array->ir_value) && context.policy.needs_exact_bits &&
      !context.policy.is_final)
    ExpectStridesInOrder({context, view}, /*allows_ties=*/true);
  return view;
}

// An assigned array may have more axes than its target, if they have length 1.
Value* DropLeadingAxes(Context& context, Value* array, int rank) {
  const int extra = array->type.rank() - rank;
  if (extra <= 0) return array;
  ir::ViewMap map = ir::ViewMap::Identity(context.builder, array);
  for (int axis = 0; axis < extra; ++axis) {
    context.deopt.Check(context.builder.Equal(map.axes[axis].extent, context.builder.Int(1)),
                        Reason::kShapesDoNotMatch);
  }
  map.axes.erase(map.axes.begin(), map.axes.begin() + extra);
  return ir::View(context.builder, array, map);
}

// Stores a short sequence of numbers one by one, without building an array of them.
bool TryToFillFromItems(Context& context, Value* target, const AbstractValue* sequence) {
  const std::optional<AbstractValues> items = context.objects.Items(sequence);
  if (!items.has_value() || items->size() < 2 || target->type.rank() != 1 ||
      !std::ranges::all_of(*items, &AbstractValue::is_scalar))
    return false;
  ir::Builder& builder = context.builder;
  RequireEqual(context, target->type.shape[0], builder.Int(std::ssize(*items)));
  ir::Values elements;
  for (const AbstractValue* item : *items)
    elements.push_back(ConvertItem(context, item, target->dtype()));
  for (int i = 0; i < std::ssize(elements); ++i)
    ir::SetElement(builder, target, {builder.Int(i)}, elements[i]);
  context.deopt_points.NoteWriteToArray();
  return true;
}

void SetPicks(Context& context, const AbstractValue* array, const AbstractValue* key,
              const AbstractValue* value) {
  const DType dtype = array->dtype();
  const Nd source = value->is_scalar()
                        ? Nd(context, ConvertItem(context, value, dtype))
                        : Nd(context, value->is_array() ? Unwrap(context, value)
                                                        : ArrayOfItems(context, value, dtype));
  if (TryToSetMasked(Nd(context, array), key, source)) return;
  const std::optional<Picks> picks = Picks::Of(context, array, key);
  // Extra leading axes are left to NumPy, which rejects them if a mask covers all the axes.
  if (!picks.has_value() || source.rank() > std::ssize(picks->shape()))
    core::BailOutOn(Reason::kAssignmentOfValue, value);
  picks->Scatter(source.As(dtype));
}

}  // namespace

Value* NormalizeIndex(Context& context, Value* index, Value* length) {
  ir::Builder& builder = context.builder;
  index = builder.Select(builder.Less(index, builder.Int(0)), builder.Add(length, index), index);
  // An index that is still negative is huge as an unsigned number, so this checks both bounds.
  context.deopt.Check(
      builder.Less(builder.Cast(index, DType::kUInt64), builder.Cast(length, DType::kUInt64)),
      Reason::kIndexOutOfBounds);
  return index;
}

const AbstractValue* GetItem(Context& context, const AbstractValue* array,
                             const AbstractValue* key) {
  array = ToArray(context, array);
  if (const AbstractValue* selected = TryToGetMasked(Nd(context, array), key)) return selected;
  if (const std::optional<Picks> picks = Picks::Of(context, array, key))
    return picks->Gather().abstract_value();
  return Take(context, array, Select(context, array, key));
}

const AbstractValue* FlatView(Context& context, const AbstractValue* flat) {
  const Nd array(context, flat->items[0]);
  return array.Reshape({array.size()}).abstract_value();
}

const AbstractValue* Row(Context& context, const AbstractValue* array, Value* index) {
  ir::ViewMap map = ir::ViewMap::Identity(context.builder, array->ir_value);
  map.offsets[0] = index;
  map.axes.erase(map.axes.begin());
  return Take(context, array, {map, map.axes.empty()});
}

void SetItem(Context& context, const AbstractValue* array, const AbstractValue* key,
             const AbstractValue* value) {
  RequireWriteable(array);
  value = PackComplex(context, value);
  if (IsAdvanced(context, key)) return SetPicks(context, array, key, value);
  const Selection selection = Select(context, array, key);
  const DType dtype = array->dtype();
  if (!value->is_numeric()) {
    if (TryToFillFromItems(context, ir::View(context.builder, array->ir_value, selection.map),
                           value))
      return;
    value = ArrayOfItems(context, value, dtype);
    if (value->rank() > std::ssize(selection.map.axes))
      core::BailOut(Reason::kAssignmentOfSequence);
  }
  if (value->rank() > 0 && selection.map.axes.empty()) {
    // NumPy converts an array of one element to a bool here, but not to a number.
    if (selection.is_element && dtype != DType::kBool)
      core::BailOut(Reason::kAssignmentOfArrayToOneElement);
    value = context.values.ViewOf(value, DropLeadingAxes(context, value->ir_value, 0));
  }
  Value* source = value->ir_value;
  if (value->is_scalar()) source = ConvertItem(context, value, dtype);
  if (value->is_array() && value->rank() == 0)
    source = CastScalar(context, Unwrap(context, value)->ir_value, dtype);
  if (selection.map.axes.empty()) {
    ir::SetElement(context.builder, array->ir_value, selection.map.offsets, source);
    return context.deopt_points.NoteWriteToArray();
  }
  Value* target = ir::View(context.builder, array->ir_value, selection.map);
  source = BroadcastInto(context, DropLeadingAxes(context, source, target->type.rank()),
                         target->type.shape);
  Write(context, target, CastArray(context, source, dtype));
}

}  // namespace stillframe::capture::numpy
