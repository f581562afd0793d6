#include "frame_eval/capture/numpy/advanced_indexing.h"

#include <algorithm>

#include "codegen/ir/element_loops.h"
#include "frame_eval/capture/numpy/broadcast.h"
#include "frame_eval/capture/numpy/elements.h"
#include "frame_eval/capture/numpy/masks.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture::numpy {
namespace {

bool IsIndexArray(const AbstractValue* item) {
  return item->is_array() || TypeOf(item) == &PyList_Type || TypeOf(item) == &PyTuple_Type;
}

// Returns `read`, or a copy if it may overlap the target, so that it cannot change while the target
// is being written.
Nd CopyIfOverlapping(const Nd& read, const Nd& target) {
  if (read.rank() == 0) return {read.context(), read.Get({})};
  ir::Builder& builder = read.builder();
  Value* overlaps =
      builder.Pure(Op::kOverlaps, {read.value(), target.value()}, ir::Type::Scalar(DType::kBool));
  if (read.context().deopt.Speculate(builder.Not(overlaps), Reason::kSourceOverlapsTarget))
    return read;
  return read.Copy(read.order());
}

}  // namespace

AbstractValues KeyItems(Context& context, const AbstractValue* key) {
  if (TypeOf(key) != &PyTuple_Type) return {key};
  std::optional<AbstractValues> items = context.objects.Items(key);
  if (!items.has_value()) core::BailOut(Reason::kIndexingWithTupleWhoseLengthChanges);
  return *std::move(items);
}

bool IsAdvanced(Context& context, const AbstractValue* key) {
  return std::ranges::any_of(KeyItems(context, key), IsIndexArray);
}

Nd NormalizeIndices(const Nd& indices, Value* length) {
  Context& context = indices.context();
  if (!IsInteger(indices.dtype())) core::BailOut(Reason::kNonIntegerIndices);
  const Nd wide = Nd(context, Unwrap(context, indices.abstract_value())).As(DType::kInt64);
  if (wide.rank() == 0) return {context, NormalizeIndex(context, wide.value(), length)};
  // A negative index is huge as an unsigned number, so one comparison checks both bounds.
  const auto are_inside = [&](const Nd& any) {
    return context.builder.Not(
        Any(any.As(DType::kUInt64) >= Nd(context, context.builder.Cast(length, DType::kUInt64))));
  };
  if (context.deopt.MaySpeculateHere() &&
      context.deopt.Speculate(are_inside(wide), Reason::kIndexNegative))
    return wide;
  const Nd wrapped = Where(wide < 0, wide + length, wide);
  context.deopt.Check(are_inside(wrapped), Reason::kIndexOutOfBounds);
  return wrapped;
}

std::optional<Picks> Picks::Of(Context& context, const AbstractValue* array,
                               const AbstractValue* key) {
  if (!IsAdvanced(context, key)) return std::nullopt;
  AbstractValues items = KeyItems(context, key);
  int spare_axes = array->rank();
  for (const AbstractValue*& item : items) {
    if (IsIndexArray(item)) item = Nd(context, item).abstract_value();
    const bool is_mask = item->is_numeric() && item->dtype() == DType::kBool;
    if (is_mask && item->rank() == 0) core::BailOut(Reason::kIndexingWithOneBoolean);
    if (!item->Is(Py_None) && !item->Is(Py_Ellipsis)) spare_axes -= is_mask ? item->rank() : 1;
  }
  if (spare_axes < 0) core::BailOut(Reason::kTooManyIndices);

  // The basic items of the key are applied first. That gives a view with the indexed axes whole.
  const AbstractValue* none = context.values.None();
  AbstractValues basic;
  Nds given;
  ir::Axes indexed;
  int axis = 0;
  int runs = 0;  // The number of groups of adjacent arrays and integers in the key.
  for (size_t i = 0; i < items.size(); ++i) {
    if (!items[i]->is_numeric()) {
      basic.push_back(items[i]);
      axis += items[i]->Is(Py_Ellipsis) ? spare_axes : 1;
      continue;
    }
    runs += i == 0 || !items[i - 1]->is_numeric() ? 1 : 0;
    const Nd& index = given.emplace_back(context, items[i]);
    for (int covered = index.dtype() == DType::kBool ? index.rank() : 1; covered > 0; --covered) {
      basic.push_back(context.values.Compound(Form::kSlice, {none, none, none}));
      indexed.push_back(axis++);
    }
  }
  const Nd view(context, GetItem(context, array, context.values.Tuple(basic)));

  Nds indices;
  for (const Nd& index : given) {
    const auto length = [&] { return view.extent(indexed[indices.size()]); };
    if (index.dtype() != DType::kBool) {
      indices.push_back(NormalizeIndices(index, length()));
      continue;
    }
    const Nd coordinates = Coordinates(index);
    for (int own = 0; own < index.rank(); ++own) {
      RequireEqual(context, index.extent(own), length());
      indices.push_back(coordinates.At(1, own));
    }
  }
  if (std::ranges::all_of(indices, [](const Nd& index) { return index.rank() == 0; }))
    core::BailOut(Reason::kIndexingWithArrayOfNoAxes);
  return Picks(view, indexed, indices, runs == 1 ? indexed[0] : 0);
}

Picks::Picks(const Nd& source, const ir::Axes& indexed, const Nds& indices, int place)
    : source_(source), axes_(source.rank(), ir::kIndexed), is_transposed_(place > 0) {
  Context& context = source.context();
  for (const Nd& index : indices) indices_.push_back(index.value());
  const Values common = BroadcastTogether(context, indices_);
  const int count = static_cast<int>(common.size());
  for (const int axis : ir::Without(ir::COrder(source.rank()), SetOf(indexed))) {
    const int own = static_cast<int>(shape_.size());
    axes_[axis] = own < place ? own : own + count;
    shape_.push_back(source.extent(axis));
  }
  const int after = static_cast<int>(shape_.size()) - place;
  has_rows_ = std::ranges::any_of(shape_, [](const Value* extent) { return !extent->Is(1); });
  shape_.insert(shape_.begin() + place, common.begin(), common.end());
  if (shape_.size() > kMaxRank) core::BailOut(Reason::kArrayHasTooManyAxes);

  // NumPy puts the axes of the indices outermost in memory, and keeps the source's order for the
  // others.
  for (const int axis : has_rows_ ? ir::COrder(count) : ir::ResultOrder(count, indices_))
    order_.push_back(place + axis);
  for (const int axis : ir::Without(source.order(), SetOf(indexed))) order_.push_back(axes_[axis]);
  for (Value*& index : indices_) {
    if (index->is_array())
      index =
          ir::BroadcastTo(context.builder, Nd(context, index).Expand(count, after).value(), shape_);
  }
}

Nd Picks::Gather(const ir::Axes& order) const {
  Context& context = source_.context();
  return {context, ir::Gather(context.builder, source_.value(), axes_, indices_, shape_, order,
                              context.deopt.FailureExit())};
}

void Picks::Scatter(const Nd& values, const std::function<Value*(Value*, Value*)>& combine) const {
  Context& context = source_.context();
  const auto apart = [this](const Nd& read) { return CopyIfOverlapping(read, source_); };
  // Only `ufunc.at` has made sure that no arithmetic error can stop the loop half way, so only it
  // may compute the values inside the loop.
  const Elements given = combine && values.rank() > 0
                             ? Elements(values.Broadcast(shape_), apart)
                             : Elements::Stored(apart(values).Broadcast(shape_));
  Nds indices;
  for (Value* index : indices_) indices.push_back(CopyIfOverlapping(Nd(context, index), source_));
  // If an index is repeated, the last write wins, so the loops must run in NumPy's order.
  Values walked = indices_;
  walked.push_back(given.array().value());
  const int rank = static_cast<int>(shape_.size());
  ir::Nest(context.builder, shape_,
           has_rows_ || combine ? ir::COrder(rank) : ir::ResultOrder(rank, walked), {},
           [&](const Values& position, const Values&) {
             Values target;
             auto index = indices.begin();
             for (const int axis : axes_)
               target.push_back(axis != ir::kIndexed ? position[axis] : (index++)->Get(position));
             Value* element = given.Get(position);
             source_.Set(target, combine ? combine(source_.Get(target), element) : element);
             return Values{};
           });
  context.deopt_points.NoteWriteToArray();
}

}  // namespace stillframe::capture::numpy
