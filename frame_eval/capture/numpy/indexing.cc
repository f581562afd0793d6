// Indexing by integers, slices, `None` and `...`, and the choice of any other kind.
#include <algorithm>

#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/advanced_indexing.h"
#include "frame_eval/capture/numpy/broadcast.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/masks.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::numpy {
namespace {

struct Run {
  Value* start;
  Value* length;
};

class Slicer {
 public:
  Slicer(Tracer& tracer, const Term* slice, Value* length)
      : tracer_(tracer),
        builder_(tracer.builder),
        length_(length),
        start_(Bound(slice->items[0])),
        stop_(Bound(slice->items[1])),
        step_(IsAbsent(slice->items[2]) ? builder_.Int(1) : Bound(slice->items[2])) {}

  Value* step() const { return step_; }

  Run Slice() {
    Value* stride = builder_.Apply(Op::kAbsolute, {step_});
    tracer_.Check(builder_.Less(builder_.Int(0), stride), "a slice's step is zero");
    Value* forward = builder_.Less(builder_.Int(0), step_);
    const Run up = Forward();
    const Run down = Backward();
    Value* span =
        builder_.Assume(builder_.Select(forward, up.length, down.length), ir::kExtentRange);
    Value* last =
        builder_.Apply(Op::kFloorDivide, {builder_.Subtract(span, builder_.Int(1)), stride});
    Value* length = builder_.Assume(builder_.Add(last, builder_.Int(1)), ir::kExtentRange);
    // `a[:, i:i + 1]` is how people keep an axis for broadcasting.
    Value* one = builder_.Int(1);
    if (SpellsOneElement() &&
        tracer_.Speculate(builder_.Equal(length, one), "a slice of one element is empty")) {
      length = one;
    }
    return {builder_.Select(forward, up.start, down.start), length};
  }

 private:
  Value* Bound(const Term* bound) {
    if (IsAbsent(bound)) return nullptr;
    Value* index = AsIndex(tracer_, bound);
    if (index == nullptr && bound->is_numeric()) trace::Fails("a slice's bound is no integer");
    if (index == nullptr) trace::UnsupportedOn("a slice bounded by", bound);
    return index;
  }

  bool SpellsOneElement() {
    if (!step_->Is(1)) return false;
    if (stop_ == nullptr) return start_ != nullptr && start_->Is(-1);
    return builder_.Subtract(stop_, start_ != nullptr ? start_ : builder_.Int(0))->Is(1);
  }

  // Counts a bound from the end if it is negative, and clamps it to [low, low + length]. A clamp
  // that could only change an empty slice is left out for a modest constant, so that `[1:-1]`,
  // `[2:]` and `[:-2]` all have the length max(n - 2, 0).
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

  Tracer& tracer_;
  ir::Builder& builder_;
  Value* length_;
  Value* start_;  // Null if it is left out.
  Value* stop_;   // Likewise.
  Value* step_;
};

struct Selection {
  ir::ViewMap map;
  bool is_element;  // One integer for each axis, and nothing else.
};

Value* IntegerIndex(Tracer& tracer, const Term* item) {
  if (item->is_scalar() && IsInexact(item->dtype())) trace::Fails("an index is a float");
  if (item->is_scalar() && IsInteger(item->dtype())) return AsIndex(tracer, item);
  if (item->IsObjectOf(&PyLong_Type)) trace::Fails("an index is out of bounds");
  trace::Unsupported("indexing an array with " + Describe(item));
}

Selection Select(Tracer& tracer, const Term* array, const Term* key) {
  ir::Builder& builder = tracer.builder;
  Terms items = KeyItems(tracer, key);
  const auto count = [&](PyObject* constant) {
    return std::ranges::count_if(items,
                                 [constant](const Term* item) { return item->Is(constant); });
  };
  const bool has_ellipsis = count(Py_Ellipsis) > 0;
  const ptrdiff_t skipped =
      array->rank() - (std::ssize(items) - count(Py_None) - count(Py_Ellipsis));
  if (count(Py_Ellipsis) > 1) trace::Fails("an index has two ellipses");
  if (!has_ellipsis) items.push_back(tracer.terms.Constant(Py_Ellipsis));
  for (const Term* item : items) {
    if (item->form != Form::kSlice && !item->Is(Py_None) && !item->Is(Py_Ellipsis))
      IntegerIndex(tracer, item);
  }
  if (skipped < 0) trace::Fails("there are too many indices");

  ir::ViewMap map;
  for (const Term* item : items) {
    const int axis = static_cast<int>(map.offsets.size());
    if (item->Is(Py_None)) {
      map.axes.push_back({ir::ViewMap::kNewAxis, builder.Int(0), builder.Int(1)});
    } else if (item->Is(Py_Ellipsis)) {
      for (int whole = axis; whole < axis + skipped; ++whole) {
        map.offsets.push_back(builder.Int(0));
        map.axes.push_back({whole, builder.Int(1), array->shape()[whole]});
      }
    } else if (item->form == Form::kSlice) {
      Slicer slicer(tracer, item, array->shape()[axis]);
      const Run run = slicer.Slice();
      map.offsets.push_back(run.start);
      map.axes.push_back({axis, slicer.step(), run.length});
    } else {
      map.offsets.push_back(
          NormalizeIndex(tracer, IntegerIndex(tracer, item), array->shape()[axis]));
    }
  }
  if (map.axes.size() > kMaxRank) trace::Fails("an array has too many axes");
  return {map, map.axes.empty() && !has_ellipsis};
}

const Term* Take(Tracer& tracer, const Term* array, const Selection& selection) {
  if (selection.is_element)
    return tracer.terms.Numpy(ir::GetElement(tracer.builder, array->value, selection.map.offsets));
  const Term* view =
      tracer.terms.ViewOf(array, ir::View(tracer.builder, array->value, selection.map));
  const bool has_steps = std::ranges::any_of(selection.map.axes, [](const ir::ViewMap::Axis& axis) {
    return axis.source_axis != ir::ViewMap::kNewAxis && !axis.step->Is(1) && !axis.step->Is(-1);
  });
  if (has_steps && MayOverlapItself(array->value) && tracer.NeedsExactBits() &&
      !tracer.lessons.exports.has_value())
    ExpectStridesInOrder({tracer, view}, /*allows_ties=*/true);
  return view;
}

// An assigned array may have more axes than its target, if they have length 1.
Value* DropLeadingAxes(Tracer& tracer, Value* array, int rank) {
  const int extra = array->type.rank() - rank;
  if (extra <= 0) return array;
  ir::ViewMap map = ir::ViewMap::Identity(tracer.builder, array);
  for (int axis = 0; axis < extra; ++axis) {
    tracer.Check(tracer.builder.Equal(map.axes[axis].extent, tracer.builder.Int(1)),
                 "shapes do not match");
  }
  map.axes.erase(map.axes.begin(), map.axes.begin() + extra);
  return ir::View(tracer.builder, array, map);
}

// A few numbers are stored one by one, with no array in between.
bool TryToFillFromItems(Tracer& tracer, Value* target, const Term* sequence) {
  const std::optional<Terms> items = tracer.objects.Items(sequence);
  if (!items.has_value() || items->size() < 2 || target->type.rank() != 1 ||
      !std::ranges::all_of(*items, &Term::is_scalar))
    return false;
  ir::Builder& builder = tracer.builder;
  RequireEqual(tracer, target->type.shape[0], builder.Int(std::ssize(*items)));
  ir::Values elements;
  for (const Term* item : *items) elements.push_back(ConvertItem(tracer, item, target->dtype()));
  for (int i = 0; i < std::ssize(elements); ++i)
    ir::SetElement(builder, target, {builder.Int(i)}, elements[i]);
  tracer.NoteWriteToArray();
  return true;
}

void SetPicks(Tracer& tracer, const Term* array, const Term* key, const Term* value) {
  const DType dtype = array->dtype();
  const Nd source = value->is_scalar()
                        ? Nd(tracer, ConvertItem(tracer, value, dtype))
                        : Nd(tracer, value->is_array() ? Unwrap(tracer, value)
                                                       : ArrayOfItems(tracer, value, dtype));
  if (TryToSetMasked(Nd(tracer, array), key, source)) return;
  const std::optional<Picks> picks = Picks::Of(tracer, array, key);
  // A mask for all the axes takes no more than a vector.
  if (!picks.has_value() || source.rank() > std::ssize(picks->shape()))
    trace::UnsupportedOn("this assignment of", value);
  picks->Scatter(source.As(dtype));
}

}  // namespace

Value* NormalizeIndex(Tracer& tracer, Value* index, Value* length) {
  ir::Builder& builder = tracer.builder;
  index = builder.Select(builder.Less(index, builder.Int(0)), builder.Add(length, index), index);
  // As an unsigned number, one that is still negative is too large.
  tracer.Check(
      builder.Less(builder.Cast(index, DType::kUInt64), builder.Cast(length, DType::kUInt64)),
      "an index is out of bounds");
  return index;
}

const Term* GetItem(Tracer& tracer, const Term* array, const Term* key) {
  array = ToArray(tracer, array);
  if (const Term* selected = TryToGetMasked(Nd(tracer, array), key)) return selected;
  if (const std::optional<Picks> picks = Picks::Of(tracer, array, key))
    return picks->Gather().term();
  return Take(tracer, array, Select(tracer, array, key));
}

const Term* FlatView(Tracer& tracer, const Term* flat) {
  const Nd array(tracer, flat->items[0]);
  return array.Reshape({array.size()}).term();
}

const Term* Row(Tracer& tracer, const Term* array, Value* index) {
  ir::ViewMap map = ir::ViewMap::Identity(tracer.builder, array->value);
  map.offsets[0] = index;
  map.axes.erase(map.axes.begin());
  return Take(tracer, array, {map, map.axes.empty()});
}

void SetItem(Tracer& tracer, const Term* array, const Term* key, const Term* value) {
  RequireWriteable(array);
  value = AsOneValue(tracer, value);
  if (IsAdvanced(tracer, key)) return SetPicks(tracer, array, key, value);
  const Selection selection = Select(tracer, array, key);
  const DType dtype = array->dtype();
  if (!value->is_numeric()) {
    if (TryToFillFromItems(tracer, ir::View(tracer.builder, array->value, selection.map), value))
      return;
    value = ArrayOfItems(tracer, value, dtype);
    if (value->rank() > std::ssize(selection.map.axes))
      trace::Unsupported("this assignment of a sequence");
  }
  if (value->rank() > 0 && selection.map.axes.empty()) {
    // NumPy takes the truth of an array of one element, but not its number.
    if (selection.is_element && dtype != DType::kBool)
      trace::Unsupported("assignment of an array to one element");
    value = tracer.terms.ViewOf(value, DropLeadingAxes(tracer, value->value, 0));
  }
  Value* source = value->value;
  if (value->is_scalar()) source = ConvertItem(tracer, value, dtype);
  if (value->is_array() && value->rank() == 0)
    source = CastScalar(tracer, Unwrap(tracer, value)->value, dtype);
  if (selection.map.axes.empty()) {
    ir::SetElement(tracer.builder, array->value, selection.map.offsets, source);
    return tracer.NoteWriteToArray();
  }
  Value* target = ir::View(tracer.builder, array->value, selection.map);
  source = BroadcastInto(tracer, DropLeadingAxes(tracer, source, target->type.rank()),
                         target->type.shape);
  Write(tracer, target, CastArray(tracer, source, dtype));
}

}  // namespace stillframe::numpy
