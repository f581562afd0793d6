// Captures the functions that choose among elements (`where`, `select`, `clip`, `take` and
// `take_along_axis`), and also `round`.
#include <algorithm>

#include "frame_eval/capture/numpy/advanced_indexing.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/capture/numpy/zeros.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture::numpy {
namespace {

const AbstractValue* WhereFunction(Context& context, const Call& call) {
  const auto [condition, x, y] = call.Bind(1, {"/condition", "/x", "/y"});
  if (x == nullptr) return Nonzero(Nd(context, condition));
  if (y == nullptr) core::BailOut(Reason::kWhereHasTwoArguments);
  // Unlike a ufunc, `np.where` returns an array even if all its operands are scalars.
  return Where(Nd(context, condition), Nd(context, x), Nd(context, y)).AsArray().abstract_value();
}

const AbstractValue* SelectByConditions(Context& context, const Call& call) {
  const auto [condlist, choicelist, otherwise] =
      call.Bind(2, {"condlist", "choicelist", "default"});
  const Nds conditions = ParseArrays(context, condlist);
  Nds choices;
  for (const AbstractValue* choice : ShortItems(context, choicelist).value_or(AbstractValues{}))
    choices.emplace_back(context, choice);
  if (choices.size() != conditions.size() || CommonDType(conditions) != DType::kBool) Refuse(call);
  choices.push_back(otherwise != nullptr ? Nd(context, otherwise) : choices[0].AsOperand(0));
  const DType dtype = CommonDType(choices);
  Nd result = choices.back().As(dtype);
  for (size_t i = conditions.size(); i-- > 0;)
    result = Where(conditions[i], choices[i].As(dtype), result);
  return result.AsArray().InCOrder().abstract_value();
}

const AbstractValue* TakeAtIndices(Context& context, const Call& call) {
  const auto [a, indices, axis, out] = call.Bind(2, {"a", "indices", "axis", "out"});
  const auto [source, along] = AlongAxis(Nd::Strong(context, a), axis);
  const Nd given = Nd::Strong(context, indices);
  if (given.dtype() == DType::kUInt64) Refuse(call);
  const Picks picks(source, {along}, {NormalizeIndices(given, source.extent(along))}, along);
  return WriteToOut(
      context,
      Unwrap(context,
             picks.Gather(ir::COrder(static_cast<int>(picks.shape().size()))).abstract_value()),
      out);
}

const AbstractValue* TakeAlongAxis(Context& context, const Call& call) {
  const auto [arr, indices, axis] = call.Bind(2, {"arr", "indices", "axis"});
  if (axis == nullptr || !arr->is_array() || !indices->is_array()) Refuse(call);
  const auto [source, along] = AlongAxis(Nd(context, arr), axis);
  if (indices->rank() != source.rank()) Refuse(call);
  Nds all;
  for (int each = 0; each < source.rank(); ++each) {
    all.push_back(each == along
                      ? NormalizeIndices(Nd(context, indices), source.extent(along))
                      : Nd::Count(context, source.extent(each), source.rank() - 1 - each));
  }
  return Picks(source, ir::COrder(source.rank()), all, 0).Gather().abstract_value();
}

const AbstractValue* Round(Context& context, const Call& call) {
  const auto [a, decimals, out] = call.Bind(1, {"a", "decimals", "out"});
  const Nd source = Nd::Strong(context, a);
  const int digits = ParseSmallInt(context, decimals, 0);
  if (!IsFloat(source.dtype()) || std::abs(digits) > 15) Refuse(call);
  if (digits == 0) return WriteToOut(context, Apply("rint", {source}).abstract_value(), out);
  const double scale = std::pow(10.0, std::abs(digits));
  const Nd rounded = digits > 0 ? Apply("rint", {source * scale}) / scale
                                : Apply("rint", {source / scale}) * scale;
  const bool is_fortran =
      source.value()->type.IsFortranContiguous() && !source.value()->type.IsCContiguous();
  return WriteToOut(context, (is_fortran ? rounded : rounded.InCOrder()).abstract_value(), out);
}

// From NumPy 2.1, `clip` ignores a Python int bound that is beyond the range of an integer array.
// Clamping the bound to that range has the same effect.
const AbstractValue* ClampBound(Context& context, const AbstractValue* array,
                                const AbstractValue* bound, Op inwards) {
  if (!IsInteger(array->dtype()) || !bound->is_python_scalar() || !IsInteger(bound->dtype()))
    return bound;
  if (NumpyRelease() < Release{2, 1}) return bound;
  const ir::Interval range = ir::Interval::Of(array->dtype());
  const ir::Int128 limit =
      inwards == Op::kMaximum ? range.low : std::min<ir::Int128>(range.high, INT64_MAX);
  return context.values.Python(context.builder.Apply(
      inwards, {bound->ir_value, context.builder.Integer(DType::kInt64, limit)}));
}

const AbstractValue* Clip(Context& context, const AbstractValue* array, const AbstractValue* low,
                          const AbstractValue* high, const AbstractValue* out) {
  for (const AbstractValue** operand : {&array, &low, &high}) {
    if (!IsAbsent(*operand) || operand == &array) *operand = Nd(context, *operand).abstract_value();
  }
  if (array->is_python_scalar()) array = context.values.Numpy(array->ir_value);
  const AbstractValue* target = IsAbsent(out) ? nullptr : out;
  if (IsAbsent(low) && IsAbsent(high) && NumpyRelease() < Release{2, 1})
    core::BailOut(Reason::kClipHasNoBounds);
  if (IsAbsent(low) && IsAbsent(high)) return ApplyUfunc(context, "positive", {array}, target);
  if (!IsAbsent(low)) low = ClampBound(context, array, low, Op::kMaximum);
  if (!IsAbsent(high)) high = ClampBound(context, array, high, Op::kMinimum);
  if (IsAbsent(low)) return ApplyUfunc(context, "minimum", {array, high}, target);
  if (IsAbsent(high)) return ApplyUfunc(context, "maximum", {array, low}, target);

  const DType dtype = ResolveLoop("clip", {array, low, high})[0];
  if (IsHalfOrComplex(dtype)) core::BailOut(Reason::kClipInDtype);
  Expression clip(context, "clip", {array, low, high}, target);
  // From NumPy 2.1, if an element and a bound are both zeros, the element's sign is kept, provided
  // that the bounds are scalars.
  const bool keeps_element =
      NumpyRelease() >= Release{2, 1} && low->rank() == 0 && high->rank() == 0;
  // NumPy may do the same if the bounds are arrays that are broadcast along its innermost loop.
  const auto may_stand_still = [&](int index, const AbstractValue* bound) {
    if (bound->rank() == 0) return true;
    const ir::Type& type = clip.Operand(index, bound->dtype())->type;
    const ir::Axes moving = ir::Without(clip.order(), type.UnitAxes());
    return moving.empty() || std::ranges::count(type.layout.order, moving.back()) == 0;
  };
  const bool is_uncertain = IsFloat(dtype) && context.policy.calls_host_for_exact_bits &&
                            low->rank() + high->rank() > 0 && may_stand_still(1, low) &&
                            may_stand_still(2, high);
  Value* result = clip.Operand(0, dtype);
  for (const auto& [index, op] : {std::pair(1, Op::kMaximum), std::pair(2, Op::kMinimum)}) {
    Value* bound = clip.Operand(index, dtype);
    if (is_uncertain) ExpectNoOppositeZeros(clip, {result, bound});
    result = clip.Apply(op, keeps_element ? ir::Values{bound, result} : ir::Values{result, bound});
  }
  return clip.Finish(result);
}

}  // namespace

void AddSelection(FunctionTable& table) {
  table.AddNumpy("where", WhereFunction);
  table.AddNumpy("select", SelectByConditions);
  table.AddNumpyAndMethod("take", TakeAtIndices);
  table.AddNumpy("take_along_axis", TakeAlongAxis);
  table.AddNumpyAndMethod("round", Round);
  table.AddNumpy("around", Round);
  table.AddNumpy("clip", [](Context& context, const Call& call) {
    const auto [a, a_min, a_max, out, min, max] =
        call.Bind(1, {"a", "a_min", "a_max", "out", "*min", "*max"});
    if ((a_min == nullptr || a_max == nullptr) && NumpyRelease() < Release{2, 1}) Refuse(call);
    if (a_min == nullptr && a_max == nullptr) return Clip(context, a, min, max, out);
    if (a_min == nullptr || a_max == nullptr || min != nullptr || max != nullptr) {
      core::BailOut(Reason::kClipNeedsBothBounds);
    }
    return Clip(context, a, a_min, a_max, out);
  });
  table.AddArrayMethod("clip", [](Context& context, const Call& call) {
    const auto [a, min, max, out] = call.Bind(1, {"/self", "min", "max", "out"});
    return Clip(context, a, min, max, out);
  });
}

}  // namespace stillframe::capture::numpy
