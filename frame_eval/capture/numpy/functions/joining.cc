// Captures the functions that join and split arrays, such as `concatenate`, `stack`, `r_` and
// `split`. Joining copies each piece into a slice of a new array, and splitting returns views.
#include <algorithm>

#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::capture::numpy {
namespace {

// Returns the memory order of a concatenation. It is like `ir::ResultOrder`, but here NumPy sorts
// the axes starting from the outermost.
ir::Axes OrderOf(const Nds& pieces) {
  const int rank = pieces[0].rank();
  ir::Axes order;
  for (int axis = 0; axis < rank; ++axis) {
    size_t place = order.size();
    for (size_t candidate = place; candidate-- > 0;) {
      std::optional<bool> is_outside;
      for (const Nd& piece : pieces) {
        if (piece.extent(axis)->Is(1) || piece.extent(order[candidate])->Is(1)) continue;
        const ir::Axes own = piece.order();
        is_outside = is_outside.value_or(true) &&
                     std::ranges::find(own, axis) < std::ranges::find(own, order[candidate]);
      }
      if (is_outside == false) break;
      if (is_outside == true) place = candidate;
    }
    order.insert(order.begin() + place, axis);
  }
  return order;
}

const AbstractValue* JoinAlong(Nds pieces, const AbstractValue* axis) {
  Context& context = pieces[0].context();
  if (axis == nullptr || !IsAbsent(axis))
    return Concatenate(pieces, ParseAxis(context, axis, pieces[0].rank(), 0)).abstract_value();
  for (Nd& piece : pieces) piece = piece.Flat();
  return Concatenate(pieces, 0).abstract_value();
}

const AbstractValue* ConcatenateFunction(Context& context, const Call& call) {
  const auto [arrays, axis] = call.Bind(1, {"/arrays", "axis"});
  const Nds pieces = ParseArrays(context, arrays);
  if (std::ranges::count(pieces, 0, &Nd::rank) != 0) Refuse(call);
  return JoinAlong(pieces, axis);
}

const AbstractValue* Append(Context& context, const Call& call) {
  const auto [arr, values, axis] = call.Bind(2, {"arr", "values", "axis"});
  const Nds pieces = {Nd::Strong(context, arr), Nd::Strong(context, values)};
  // NumPy warns that Python's numbers will become weak here.
  if (NumpyRelease() >= Release{2, 6} &&
      CommonDType(pieces) != CommonDType({{context, arr}, {context, values}}))
    Refuse(call);
  return JoinAlong(pieces, axis != nullptr ? axis : context.values.None());
}

const AbstractValue* Stack(Context& context, const Call& call) {
  const auto [arrays, given_axis] = call.Bind(1, {"arrays", "axis"});
  Nds pieces = ParseArrays(context, arrays);
  const int rank = pieces[0].rank();
  const int axis = ParseAxis(context, given_axis, rank + 1, 0);
  for (Nd& piece : pieces) {
    if (piece.rank() != rank) Refuse(call);
    piece = piece.Expand(axis);
  }
  return Concatenate(pieces, axis).abstract_value();
}

Nd AsColumn(const Nd& piece) { return piece.rank() < 2 ? piece.AtLeast(1).Expand(1) : piece; }

core::Handler Stacked(int axis, Nd (*prepare)(const Nd&)) {
  return [axis, prepare](Context& context, const Call& call) {
    Nds pieces = ParseArrays(context, call.Bind(1, {"tup"})[0]);
    std::ranges::transform(pieces, pieces.begin(), prepare);
    return Concatenate(pieces, std::min(axis, pieces[0].rank() - 1)).abstract_value();
  };
}

core::Handler Concatenator(bool of_columns) {
  return [of_columns](Context& context, const Call& call) {
    const AbstractValue* key = call.positional[0];
    Nds pieces;
    for (const AbstractValue* item : TypeOf(key) == &PyTuple_Type
                                         ? ShortItems(context, key).value_or(AbstractValues{})
                                         : AbstractValues{key})
      pieces.push_back(item->form == Form::kSlice ? RangeOfSlice(context, item)
                                                  : Nd(context, item));
    if (pieces.empty()) Refuse(call);
    const DType dtype = CommonDType(pieces);
    for (Nd& piece : pieces)
      piece = of_columns ? AsColumn(piece.As(dtype)) : piece.As(dtype).AtLeast(1);
    return Concatenate(pieces, of_columns ? pieces[0].rank() - 1 : 0).abstract_value();
  };
}

core::Handler Split(bool must_be_even) {
  return [must_be_even](Context& context, const Call& call) {
    const auto [ary, sections, given_axis] = call.Bind(2, {"ary", "indices_or_sections", "axis"});
    ir::Builder& builder = context.builder;
    if (!ary->is_array()) Refuse(call);
    const int axis = ParseAxis(context, given_axis, ary->rank(), 0);
    const AbstractValue* none = context.values.None();
    AbstractValues cuts = {none};
    if (const std::optional<AbstractValues> indices = ShortItems(context, sections)) {
      cuts.insert(cuts.end(), indices->begin(), indices->end());
    } else {
      // If the count changes between calls, each new count would need another variant.
      const int count = context.request.generalizes ? 0 : ParseSmallInt(context, sections, 0);
      if (count <= 0 || count > tuning::kLongestRecord) Refuse(call);
      Value* each = builder.Apply(Op::kFloorDivide, {ary->shape()[axis], builder.Int(count)});
      Value* extra = builder.Apply(Op::kRemainder, {ary->shape()[axis], builder.Int(count)});
      if (must_be_even) RequireEqual(context, extra, builder.Int(0));
      for (int i = 1; i < count; ++i)
        cuts.push_back(context.values.Python(builder.Add(builder.Multiply(each, builder.Int(i)),
                                                         builder.Minimum(extra, builder.Int(i)))));
    }
    cuts.push_back(none);
    AbstractValues key(axis + 1, context.values.Compound(Form::kSlice, {none, none, none}));
    AbstractValues parts;
    for (size_t i = 1; i < cuts.size(); ++i) {
      key.back() = context.values.Compound(Form::kSlice, {cuts[i - 1], cuts[i], none});
      parts.push_back(GetItem(context, ary, context.values.Tuple(key)));
    }
    return context.values.Compound(Form::kList, parts);
  };
}

}  // namespace

Nd Concatenate(const Nds& pieces, int axis) {
  Context& context = pieces[0].context();
  ir::Builder& builder = context.builder;
  Values shape = pieces[0].shape();
  Values starts = {builder.Int(0)};
  for (const Nd& piece : pieces) {
    if (piece.rank() != pieces[0].rank() || axis >= piece.rank())
      core::BailOut(Reason::kArraysOfDifferentRanksJoined);
    for (int other = 0; other < piece.rank(); ++other) {
      if (other != axis) RequireEqual(context, piece.extent(other), shape[other]);
    }
    starts.push_back(NewShape(
        context, context.values.Python(builder.Add(starts.back(), piece.extent(axis))))[0]);
  }
  shape[axis] = starts.back();
  const Nd whole = Nd::Empty(context, CommonDType(pieces), shape, OrderOf(pieces));
  for (const Nd& piece : pieces) RequireOrderFrom(context, whole.value(), piece.extent(axis));
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Nd part = whole.Slice(axis, starts[i], pieces[i].extent(axis));
    ir::Assign(builder, part.value(), pieces[i].As(whole.dtype()).value(),
               context.deopt.FailureExit());
  }
  return whole;
}

void AddJoining(FunctionTable& table) {
  table.AddNumpy("concatenate", ConcatenateFunction);
  table.AddNumpy("stack", Stack);
  table.AddNumpy("append", Append);
  table.AddNumpy("vstack", Stacked(0, [](const Nd& piece) { return piece.AtLeast(2); }));
  table.AddNumpy("hstack", Stacked(1, [](const Nd& piece) { return piece.AtLeast(1); }));
  table.AddNumpy("column_stack", Stacked(1, AsColumn));
  table.AddNumpy("dstack", Stacked(2, [](const Nd& piece) {
                   return piece.rank() < 3 ? piece.AtLeast(2).Expand(2) : piece;
                 }));
  table.AddIndexed("r_", Concatenator(false));
  table.AddIndexed("c_", Concatenator(true));
  table.AddNumpy("split", Split(true));
  table.AddNumpy("array_split", Split(false));
}

}  // namespace stillframe::capture::numpy
